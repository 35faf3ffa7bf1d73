"""One method for each call of the API."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import BinaryIO

from . import v1
from ._connection import Connection
from ._worker import Worker, encode


class Client:
    """A connection to a cluster, which threads may share.

    `addresses` are `HOST:PORT`, as a list or with commas between. Calls go to one node until it
    fails, and then to the next. What is safe to repeat is sent again for up to `patience` seconds
    after its first transient failure. A call that fails raises `Error`.

    An address that starts with `https://` uses TLS. So do all if `tls_ca`, the PEM of the
    authorities to trust, is given.
    """

    def __init__(
        self,
        addresses: str | Sequence[str] = "127.0.0.1:7700",
        *,
        token: str | None = None,
        tls_ca: bytes | None = None,
        patience: float = 30,
    ) -> None:
        addresses = addresses.split(",") if isinstance(addresses, str) else addresses
        self._connection = Connection(addresses, token, tls_ca, patience)
        self._call, self._call_once = self._connection.call, self._connection.call_once

    def close(self) -> None:
        """Closes the connections. Stop its workers first."""
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def worker(self, application: str, port: str, *, concurrency: int = 16) -> Worker:
        """A worker for a `send: worker` port. Whichever node it reaches, it gets work from all."""
        return Worker(self._connection, application, port, concurrency)

    def publish(
        self,
        application: str,
        port: str,
        body: bytes | str,
        *,
        idempotency_key: str = "",
        file_name: str = "",
        reply_timeout: float = 60,
        traceparent: str = "",
    ) -> v1.PublishResponse:
        """Returns once the message is durable or, on a two-way port, with its `reply`.

        A message with no key gets a new one, so the client's own retries never publish twice. Give
        your own to make it just as safe to call again after an error or a crash.
        """
        request = v1.PublishRequest(
            application=application,
            port=port,
            body=encode(body),
            idempotency_key=idempotency_key or uuid.uuid4().hex,
            file_name=file_name,
            reply_timeout=timedelta(seconds=reply_timeout),
            traceparent=traceparent,
        )
        response = self._call("MessageService/Publish", request, v1.PublishResponse)
        # With a key that was generated here, a duplicate can only be this call's own retry.
        response.duplicate &= bool(idempotency_key)
        return response

    def list_messages(
        self, *, application: str = "", state: v1.MessageState | None = None, page_size: int = 0
    ) -> Iterator[v1.Message]:
        """The messages that are not yet consumed or delivered, oldest first."""
        request = v1.ListMessagesRequest(application=application, state=state, page_size=page_size)
        while True:
            page = self._call("MessageService/ListMessages", request, v1.ListMessagesResponse)
            yield from page.messages
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def get_message(self, id: str, *, with_body: bool = False) -> v1.GetMessageResponse:
        """Where a message is, or what has come of it, and if asked for its body."""
        request = v1.GetMessageRequest(id=id, with_body=with_body)
        return self._call("MessageService/GetMessage", request, v1.GetMessageResponse)

    def get_trail(self, id: str) -> list[v1.Hop]:
        """What is tracked of a message or an instance, oldest first."""
        request = v1.GetTrailRequest(id=id)
        return list(self._call("MessageService/GetTrail", request, v1.GetTrailResponse).hops)

    def get_attachment(self, id: str, reference: str) -> bytes:
        """The bytes that have passed a port, by the `reference` in a message's trail."""
        request = v1.GetMessageRequest(id=id, attachment=reference, with_body=True)
        return self._call("MessageService/GetMessage", request, v1.GetMessageResponse).body

    def track(
        self,
        value: str = "",
        *,
        application: str = "",
        port: str = "",
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[v1.Tracked]:
        """Messages and instances in any state, newest first. A time with no zone is in UTC."""
        request = v1.TrackRequest(
            value=value, application=application, port=port, since=since, until=until
        )
        while True:
            page = self._call("TrackingService/Track", request, v1.TrackResponse)
            yield from page.items
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def erase(
        self, value: str, *, application: str = "", dry_run: bool = False
    ) -> v1.EraseResponse:
        """Removes what is tracked under a value, with what was made from it."""
        request = v1.EraseRequest(value=value, application=application, dry_run=dry_run)
        return self._call("TrackingService/Erase", request, v1.EraseResponse)

    def get_tracking_status(self) -> v1.GetTrackingStatusResponse:
        """How much disk tracking takes, and whether it has had to drop anything."""
        method, request = "TrackingService/GetTrackingStatus", v1.GetTrackingStatusRequest()
        return self._call(method, request, v1.GetTrackingStatusResponse)

    def act(self, request: v1.ActRequest) -> list[v1.ActResult]:
        """Resumes, suspends, terminates, upgrades, resends or republishes up to 1,000 ids.

        Returns what has come of each. Never sent twice.
        """
        return list(self._call_once("OperatorService/Act", request, v1.ActResponse).results)

    def start_job(self, act: v1.ActRequest, *, until: datetime | None = None) -> v1.Job:
        """Has a node resume or terminate all members of `act.cause`. Never sent twice."""
        request = v1.StartJobRequest(act=act, until=until)
        return self._call_once("OperatorService/StartJob", request, v1.StartJobResponse).job

    def list_jobs(self) -> list[v1.Job]:
        """The jobs of the last hour, with their progress."""
        request = v1.ListJobsRequest()
        return list(self._call("OperatorService/ListJobs", request, v1.ListJobsResponse).jobs)

    def cancel_job(self, id: str) -> None:
        """Stops a job. What it has done stays done."""
        self._call("OperatorService/CancelJob", v1.CancelJobRequest(id=id), v1.CancelJobResponse)

    def resume_message(
        self, id: str, *, body: bytes | str | None = None, revision: str = ""
    ) -> str:
        """Routes or delivers each suspended copy again, with another `body` if one is given.

        With the `revision` that `get_message` gave, it is refused if the body has since changed.
        Returns why it was suspended again at once, if it was. Never sent twice.
        """
        content = None if body is None else encode(body)
        request = v1.ResumeMessageRequest(id=id, body=content, revision=revision)
        method = "MessageService/ResumeMessage"
        return self._call_once(method, request, v1.ResumeMessageResponse).reason

    def suspend_message(self, id: str) -> None:
        """Holds back each copy that is in a mailbox or a queue. Never sent twice."""
        request = v1.SuspendMessageRequest(id=id)
        self._call_once("MessageService/SuspendMessage", request, v1.SuspendMessageResponse)

    def terminate_message(self, id: str) -> None:
        """Discards the suspended copies or, if none is suspended, all. Never sent twice."""
        request = v1.TerminateMessageRequest(id=id)
        self._call_once("MessageService/TerminateMessage", request, v1.TerminateMessageResponse)

    def list_instances(
        self,
        *,
        application: str = "",
        state: v1.InstanceState | None = None,
        key: str = "",
        page_size: int = 0,
    ) -> Iterator[v1.Instance]:
        """Instances, live and finished, oldest first. `key` is a correlation value."""
        request = v1.ListInstancesRequest(
            application=application, state=state, key=key, page_size=page_size
        )
        while True:
            page = self._call("InstanceService/ListInstances", request, v1.ListInstancesResponse)
            yield from page.instances
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def get_instance(self, id: str) -> v1.GetInstanceResponse:
        """An instance with its variables, what it waits for, and its history.

        A large variable is marked `truncated` or `text_omitted`; `get_variable` gives all of it.
        """
        request = v1.GetInstanceRequest(id=id)
        return self._call("InstanceService/GetInstance", request, v1.GetInstanceResponse)

    def get_variable(self, id: str, name: str) -> v1.Variable:
        """All of one variable: its `value` as JSON or, of a message, its `text`."""
        request = v1.GetInstanceRequest(id=id, variable=name)
        found = self._call("InstanceService/GetInstance", request, v1.GetInstanceResponse)
        return next(it for it in found.variables if it.name == name)

    def watch_instance(self, id: str) -> Iterator[v1.GetInstanceResponse]:
        """An instance as it is now, and again whenever it has changed, until it has ended.

        Changes that come close together arrive as one. It connects again by itself.
        """
        ends = (v1.INSTANCE_STATE_COMPLETED, v1.INSTANCE_STATE_TERMINATED)
        told = None
        while told is None or told.instance.state not in ends:
            for change in self._connection.stream(
                "InstanceService/WatchInstance",
                lambda: iter([v1.WatchInstanceRequest(id=id)]),
                v1.WatchInstanceResponse,
                self._connection.patience,
            ):
                # A new connection starts with the current state, which may have been yielded.
                if change.current != told:
                    told = change.current
                    yield told

    def resume_instance(
        self,
        id: str,
        *,
        variables: Mapping[str, object] | None = None,
        skip: bool = False,
        upgrade: bool = False,
        revision: str = "",
    ) -> str:
        """Sets `variables`, and runs the failed step again or skips it.

        A `str` is read as `fermata resume --set` reads it, so "4" is a number and '"4"' a string.
        `bytes` are a message's body, and any other value is sent as JSON. With the `revision` that
        `get_instance` gave, it is refused if the instance has since changed. With `upgrade`, it
        goes on in the newest version.

        Returns why it was suspended again at once, if it was. Never sent twice.
        """
        request = v1.ResumeInstanceRequest(id=id, skip=skip, upgrade=upgrade, revision=revision)
        for name, value in (variables or {}).items():
            if isinstance(value, bytes):
                request.bodies[name] = value
            else:
                request.variables[name] = value if isinstance(value, str) else json.dumps(value)
        method = "InstanceService/ResumeInstance"
        return self._call_once(method, request, v1.ResumeInstanceResponse).reason

    def suspend_instance(self, id: str) -> None:
        """Stops an instance where it is, until it is resumed. Never sent twice."""
        request = v1.SuspendInstanceRequest(id=id)
        self._call_once("InstanceService/SuspendInstance", request, v1.SuspendInstanceResponse)

    def terminate_instance(self, id: str, *, compensate: bool = False) -> None:
        """Ends an instance; with `compensate`, it first undoes its scopes. Never sent twice."""
        request = v1.TerminateInstanceRequest(id=id, compensate=compensate)
        self._call_once("InstanceService/TerminateInstance", request, v1.TerminateInstanceResponse)

    def deploy(
        self,
        files: Mapping[str, bytes | str],
        *,
        settings: Mapping[str, str] | None = None,
        unset: Sequence[str] = (),
        environment: str | None = None,
    ) -> v1.DeployResponse:
        """Makes an application the newest version. `files` are by their path inside its folder.

        An override in `settings` lasts until a later deployment names it in `unset`, and the
        `environment` until one names another, or the empty string.
        """
        request = _deployment(files, settings, unset, environment)
        return self._call("ApplicationService/Deploy", request, v1.DeployResponse)

    def preview_deployment(
        self,
        files: Mapping[str, bytes | str],
        *,
        settings: Mapping[str, str] | None = None,
        unset: Sequence[str] = (),
        environment: str | None = None,
    ) -> v1.PreviewDeploymentResponse:
        """What `deploy` would change. It fails as that would, and changes nothing."""
        deployment = _deployment(files, settings, unset, environment)
        request = v1.PreviewDeploymentRequest(deployment=deployment)
        method = "ApplicationService/PreviewDeployment"
        return self._call(method, request, v1.PreviewDeploymentResponse)

    def list_applications(self) -> list[v1.Application]:
        """The newest version of each application, with its ports and counts."""
        method, request = "ApplicationService/ListApplications", v1.ListApplicationsRequest()
        return list(self._call(method, request, v1.ListApplicationsResponse).applications)

    def get_outline(self, application: str, *, version: int = 0) -> v1.GetOutlineResponse:
        """The steps and subscriptions of one version of an application; by default, the newest."""
        request = v1.GetOutlineRequest(application=application, version=version)
        return self._call("ApplicationService/GetOutline", request, v1.GetOutlineResponse)

    def get_activity(self, *, application: str = "") -> list[v1.Sample]:
        """The counts of the last 15 minutes, oldest first."""
        request = v1.GetActivityRequest(application=application)
        method = "ApplicationService/GetActivity"
        return list(self._call(method, request, v1.GetActivityResponse).samples)

    def list_causes(self, *, application: str = "") -> list[v1.Cause]:
        """Suspended work, grouped by cause, the largest group first."""
        request = v1.ListCausesRequest(application=application)
        method = "ApplicationService/ListCauses"
        return list(self._call(method, request, v1.ListCausesResponse).causes)

    def undeploy(self, name: str) -> None:
        """Removes an application that has no unfinished work. Never sent twice."""
        request = v1.UndeployRequest(name=name)
        self._call_once("ApplicationService/Undeploy", request, v1.UndeployResponse)

    def stop_port(self, application: str, port: str) -> None:
        """A stopped receive port takes nothing, and a stopped send port keeps queueing."""
        request = v1.StopPortRequest(application=application, port=port)
        self._call("ApplicationService/StopPort", request, v1.StopPortResponse)

    def test_port(self, application: str, port: str) -> v1.TestPortResponse:
        """Has a node connect to a port's partner. It takes and sends no message."""
        request = v1.TestPortRequest(application=application, port=port)
        return self._call("ApplicationService/TestPort", request, v1.TestPortResponse)

    def start_port(self, application: str, port: str) -> None:
        """Starts a port that is stopped."""
        request = v1.StartPortRequest(application=application, port=port)
        self._call("ApplicationService/StartPort", request, v1.StartPortResponse)

    def get_status(self) -> v1.GetStatusResponse:
        """The state of the node that answers, and each partition's leader. Needs no quorum."""
        return self._call("ClusterService/GetStatus", v1.GetStatusRequest(), v1.GetStatusResponse)

    def add_member(self, name: str, address: str) -> int:
        """Makes the running node at `address`, its `--peer-listen`, a member.

        Returns the revision from which `get_status` shows whether its replicas have moved.
        """
        request = v1.AddMemberRequest(name=name, address=address)
        return self._call("ClusterService/AddMember", request, v1.AddMemberResponse).revision

    def remove_member(self, name: str) -> int:
        """Moves a member's replicas to the others. Returns a revision, as `add_member` does."""
        request = v1.RemoveMemberRequest(name=name)
        return self._call("ClusterService/RemoveMember", request, v1.RemoveMemberResponse).revision

    def list_audit(self, *, application: str = "", page_size: int = 0) -> Iterator[v1.AuditEntry]:
        """What operators have done, oldest first."""
        request = v1.ListAuditRequest(application=application, page_size=page_size)
        while True:
            page = self._call("ClusterService/ListAudit", request, v1.ListAuditResponse)
            yield from page.entries
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def backup(self, to: BinaryIO) -> None:
        """Writes a consistent snapshot of all partitions. After an error, discard the output."""
        for response in self._connection.stream(
            "ClusterService/Backup",
            lambda: iter([v1.BackupRequest()]),
            v1.BackupResponse,
            self._connection.patience,
            must_be_whole=True,
        ):
            to.write(response.chunk)

    def restore(self, backup: BinaryIO) -> v1.RestoreResponse:
        """Loads a backup into a new cluster. After an error, it is safe to give it again."""
        requests = (v1.RestoreRequest(chunk=it) for it in iter(lambda: backup.read(1 << 20), b""))
        return self._connection.upload("ClusterService/Restore", requests, v1.RestoreResponse)

    def await_idle(self) -> None:
        """Returns once no file waits, no instance is running or delayed, and all is delivered."""
        self._call("ClusterService/AwaitIdle", v1.AwaitIdleRequest(), v1.AwaitIdleResponse)


def _deployment(
    files: Mapping[str, bytes | str],
    settings: Mapping[str, str] | None,
    unset: Sequence[str],
    environment: str | None,
) -> v1.DeployRequest:
    encoded = {path: encode(contents) for path, contents in files.items()}
    return v1.DeployRequest(files=encoded, settings=settings, unset=unset, environment=environment)
