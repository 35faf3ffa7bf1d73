// What the console reads of `proto/fermata/v1`, in protobuf's JSON.

/** A 64-bit number is a string. */
type Count = string;
type Time = string;

interface Status {
  node: string;
  state: string;
  cause: string;
  attempt: number;
  nextAttemptAt?: Time;
  release: string;
  partitions: { id: number; leader?: string; replicas: string[]; settled: boolean }[];
  members: { name: string; address: string; state: string }[];
  caller: { name: string; roles: string[] };
}

type Counts = Record<
  | `instances${"Running" | "Waiting" | "Suspended" | "Completed" | "Terminated"}`
  | `messages${"Held" | "Queued" | "Suspended" | "Received" | "Delivered"}`,
  Count
>;

interface Sample {
  at: Time;
  counts: Counts;
}

interface Application {
  name: string;
  version: number;
  deployedAt: Time;
  drainingVersions: number[];
  ports: Port[];
  counts: Counts;
  liveInstances: Record<string, Count>;
  heldMessages: Record<string, Count>;
}

interface Port {
  name: string;
  direction: string;
  transport: string;
  address: string;
  stopped: boolean;
  queued: Count;
  inFlight: Count;
  suspended: Count;
  lastFailure: string;
  failing: boolean;
  waitingFor: string;
  waitingUntil?: Time;
  workers: number;
  ordered: boolean;
  blockedBy: string[];
}

interface Outline {
  orchestrations: Orchestration[];
  subscriptions: Subscription[];
}

interface Orchestration {
  name: string;
  shapes: Shape[];
}

interface Shape extends Step {
  verb: string;
  next?: number;
  branches: { title: string; first?: number }[];
  persistencePoint: boolean;
  port: string;
  orchestration: string;
}

interface Subscription {
  orchestration?: string;
  port?: string;
  wants: string;
  effect: string;
  receivePorts: string[];
}

interface Cause {
  id: string;
  application: string;
  code: string;
  place: string;
  subject: string;
  instances: Count;
  messages: Count;
  oldest: string;
  reason: string;
  since: Time;
  latest: Time;
}

interface Instance {
  id: string;
  application: string;
  orchestration: string;
  version: number;
  state: string;
  reason: string;
  persistencePoints: Count;
  commits: Count;
  startedAt: Time;
  updatedAt: Time;
  keys: string[];
  cause: string;
}

interface Step {
  id: number;
  label: string;
  location: string;
}

interface Variable {
  name: string;
  value: string;
  text?: string;
  format: string;
  type: string;
  truncated: boolean;
  size: Count;
  messageId: string;
  textOmitted: boolean;
}

interface InstanceDetail {
  instance: Instance;
  variables: Variable[];
  unsetVariables: string[];
  messages: { id: string; type: string; size: Count; place: string }[];
  messageCount: Count;
  revision: string;
  waits: { step: Step; description: string; until?: Time }[];
  history: { number: Count; at: Time; kind: string; step?: Step; detail: string }[];
}

interface Message {
  id: string;
  application: string;
  type: string;
  state: string;
  reason: string;
  place: string;
  properties: Record<string, string>;
  context: Record<string, string>;
  size: Count;
  since: Time;
  sender: string;
  cause: string;
  failedAttempts: number;
  nextAttemptAt?: Time;
  instance: string;
}

interface MessageDetail {
  revision: string;
  copies: Message[];
  body: string;
  text?: string;
  xml?: string;
  format: string;
}

interface Hop {
  at: Time;
  kind: string;
  detail: string;
}

interface Answers {
  "Application/GetActivity": { samples: Sample[] };
  "Application/GetOutline": Outline;
  "Application/ListApplications": { applications: Application[] };
  "Application/ListCauses": { causes: Cause[] };
  "Application/StartPort": object;
  "Application/StopPort": object;
  "Cluster/GetStatus": Status;
  "Instance/GetInstance": InstanceDetail;
  "Instance/ListInstances": { instances: Instance[]; nextPageToken: string };
  "Instance/ResumeInstance": { reason: string; variables: Variable[]; remarks: string[] };
  "Instance/SuspendInstance": object;
  "Instance/TerminateInstance": object;
  "Message/GetMessage": MessageDetail;
  "Message/GetTrail": { hops: Hop[] };
  "Message/ListMessages": { messages: Message[]; nextPageToken: string };
  "Message/Publish": { id: string; duplicate: boolean; reply?: { status: number; body: string } };
  "Message/ResumeMessage": { reason: string };
  "Message/SuspendMessage": object;
  "Message/TerminateMessage": object;
}

/** Text, elements, and lists of them. What is false or absent is left out. */
type Content = Node | string | false | undefined | Content[];

type Tone = "good" | "busy" | "warn" | "bad" | "plain";

/** What a page is given. */
interface Visit {
  /** What follows the page's name in the link. */
  subject: string;
  query: URLSearchParams;
  status: Status;
  /** It fails while there is no quorum. */
  applications: Promise<Application[]>;
  mayAct: boolean;
}

interface Page {
  title: string;
  view: Content;
}
