"""One method for each call of the API that is not a stream."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from . import v1
from ._call import Call, Pages, call, nothing, once, whole
from ._methods import paged, unary
from ._task import encode

ENDED = (v1.INSTANCE_STATE_COMPLETED, v1.INSTANCE_STATE_TERMINATED)
RESTORE_CHUNK_BYTES = 1 << 20


class Api:
    """What `Client` and `AsyncClient` have in common."""

    @unary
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
    ) -> Call[v1.PublishResponse]:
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

        def result(response: v1.PublishResponse) -> v1.PublishResponse:
            # With a key that was generated here, a duplicate can only be this call's own retry.
            response.duplicate &= bool(idempotency_key)
            return response

        return call("MessageService/Publish", request, v1.PublishResponse, result)

    @paged
    def list_messages(
        self, *, application: str = "", state: v1.MessageState | None = None, page_size: int = 0
    ) -> Pages[v1.Message]:
        """The messages that are not yet consumed or delivered, oldest first."""
        request = v1.ListMessagesRequest(application=application, state=state, page_size=page_size)
        return Pages(
            "MessageService/ListMessages", request, v1.ListMessagesResponse, lambda it: it.messages
        )

    @unary
    def get_message(self, id: str, *, with_body: bool = False) -> Call[v1.GetMessageResponse]:
        """Where a message is, or what has come of it, and if asked for its body."""
        request = v1.GetMessageRequest(id=id, with_body=with_body)
        return call("MessageService/GetMessage", request, v1.GetMessageResponse, whole)

    @unary
    def get_trail(self, id: str) -> Call[list[v1.Hop]]:
        """What is tracked of a message or an instance, oldest first."""
        request = v1.GetTrailRequest(id=id)
        return call(
            "MessageService/GetTrail", request, v1.GetTrailResponse, lambda it: list(it.hops)
        )

    @unary
    def get_attachment(self, id: str, reference: str) -> Call[bytes]:
        """The bytes that have passed a port, by the `reference` in a message's trail."""
        request = v1.GetMessageRequest(id=id, attachment=reference, with_body=True)
        return call("MessageService/GetMessage", request, v1.GetMessageResponse, lambda it: it.body)

    @paged
    def track(
        self,
        value: str = "",
        *,
        application: str = "",
        port: str = "",
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Pages[v1.Tracked]:
        """Messages and instances in any state, newest first. A time with no zone is in UTC."""
        request = v1.TrackRequest(
            value=value, application=application, port=port, since=since, until=until
        )
        return Pages("TrackingService/Track", request, v1.TrackResponse, lambda it: it.items)

    @unary
    def erase(
        self, value: str, *, application: str = "", dry_run: bool = False
    ) -> Call[v1.EraseResponse]:
        """Removes what is tracked under a value, with what was made from it."""
        request = v1.EraseRequest(value=value, application=application, dry_run=dry_run)
        return call("TrackingService/Erase", request, v1.EraseResponse, whole)

    @unary
    def get_tracking_status(self) -> Call[v1.GetTrackingStatusResponse]:
        """How much disk tracking takes, and whether it has had to drop anything."""
        method, request = "TrackingService/GetTrackingStatus", v1.GetTrackingStatusRequest()
        return call(method, request, v1.GetTrackingStatusResponse, whole)

    @unary
    def act(self, request: v1.ActRequest) -> Call[list[v1.ActResult]]:
        """Resumes, suspends, terminates, upgrades, resends or republishes up to 1,000 ids.

        Returns what has come of each. Never sent twice.
        """
        return once("OperatorService/Act", request, v1.ActResponse, lambda it: list(it.results))

    @unary
    def start_job(self, act: v1.ActRequest, *, until: datetime | None = None) -> Call[v1.Job]:
        """Has a node resume or terminate all members of `act.cause`. Never sent twice."""
        request = v1.StartJobRequest(act=act, until=until)
        return once("OperatorService/StartJob", request, v1.StartJobResponse, lambda it: it.job)

    @unary
    def list_jobs(self) -> Call[list[v1.Job]]:
        """The jobs of the last hour, with their progress."""
        request = v1.ListJobsRequest()
        return call(
            "OperatorService/ListJobs", request, v1.ListJobsResponse, lambda it: list(it.jobs)
        )

    @unary
    def cancel_job(self, id: str) -> Call[None]:
        """Stops a job. What it has done stays done."""
        return call(
            "OperatorService/CancelJob", v1.CancelJobRequest(id=id), v1.CancelJobResponse, nothing
        )

    @unary
    def resume_message(
        self, id: str, *, body: bytes | str | None = None, revision: str = ""
    ) -> Call[str]:
        """Routes or delivers each suspended copy again, with another `body` if one is given.

        With the `revision` that `get_message` gave, it is refused if the body has since changed.
        Returns why it was suspended again at once, if it was. Never sent twice.
        """
        content = None if body is None else encode(body)
        request = v1.ResumeMessageRequest(id=id, body=content, revision=revision)
        method = "MessageService/ResumeMessage"
        return once(method, request, v1.ResumeMessageResponse, lambda it: it.reason)

    @unary
    def suspend_message(self, id: str) -> Call[None]:
        """Holds back each copy that is in a mailbox or a queue. Never sent twice."""
        request = v1.SuspendMessageRequest(id=id)
        return once("MessageService/SuspendMessage", request, v1.SuspendMessageResponse, nothing)

    @unary
    def terminate_message(self, id: str) -> Call[None]:
        """Discards the suspended copies or, if none is suspended, all. Never sent twice."""
        request = v1.TerminateMessageRequest(id=id)
        return once(
            "MessageService/TerminateMessage", request, v1.TerminateMessageResponse, nothing
        )

    @paged
    def list_instances(
        self,
        *,
        application: str = "",
        state: v1.InstanceState | None = None,
        key: str = "",
        page_size: int = 0,
    ) -> Pages[v1.Instance]:
        """Instances, live and finished, oldest first. `key` is a correlation value."""
        request = v1.ListInstancesRequest(
            application=application, state=state, key=key, page_size=page_size
        )
        return Pages(
            "InstanceService/ListInstances",
            request,
            v1.ListInstancesResponse,
            lambda it: it.instances,
        )

    @unary
    def get_instance(self, id: str) -> Call[v1.GetInstanceResponse]:
        """An instance with its variables, what it waits for, and its history.

        A large variable is marked `truncated` or `text_omitted`; `get_variable` gives all of it.
        """
        request = v1.GetInstanceRequest(id=id)
        return call("InstanceService/GetInstance", request, v1.GetInstanceResponse, whole)

    @unary
    def get_variable(self, id: str, name: str) -> Call[v1.Variable]:
        """All of one variable: its `value` as JSON or, of a message, its `text`."""
        request = v1.GetInstanceRequest(id=id, variable=name)

        def result(found: v1.GetInstanceResponse) -> v1.Variable:
            return next(it for it in found.variables if it.name == name)

        return call("InstanceService/GetInstance", request, v1.GetInstanceResponse, result)

    @unary
    def resume_instance(
        self,
        id: str,
        *,
        variables: Mapping[str, object] | None = None,
        skip: bool = False,
        upgrade: bool = False,
        revision: str = "",
    ) -> Call[str]:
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
        return once(method, request, v1.ResumeInstanceResponse, lambda it: it.reason)

    @unary
    def suspend_instance(self, id: str) -> Call[None]:
        """Stops an instance where it is, until it is resumed. Never sent twice."""
        request = v1.SuspendInstanceRequest(id=id)
        return once("InstanceService/SuspendInstance", request, v1.SuspendInstanceResponse, nothing)

    @unary
    def terminate_instance(self, id: str, *, compensate: bool = False) -> Call[None]:
        """Ends an instance; with `compensate`, it first undoes its scopes. Never sent twice."""
        request = v1.TerminateInstanceRequest(id=id, compensate=compensate)
        return once(
            "InstanceService/TerminateInstance", request, v1.TerminateInstanceResponse, nothing
        )

    @unary
    def deploy(
        self,
        files: Mapping[str, bytes | str],
        *,
        settings: Mapping[str, str] | None = None,
        unset: Sequence[str] = (),
        environment: str | None = None,
    ) -> Call[v1.DeployResponse]:
        """Makes an application the newest version. `files` are by their path inside its folder.

        An override in `settings` lasts until a later deployment names it in `unset`, and the
        `environment` until one names another, or the empty string.
        """
        request = _deployment(files, settings, unset, environment)
        return call("ApplicationService/Deploy", request, v1.DeployResponse, whole)

    @unary
    def preview_deployment(
        self,
        files: Mapping[str, bytes | str],
        *,
        settings: Mapping[str, str] | None = None,
        unset: Sequence[str] = (),
        environment: str | None = None,
    ) -> Call[v1.PreviewDeploymentResponse]:
        """What `deploy` would change. It fails as that would, and changes nothing."""
        deployment = _deployment(files, settings, unset, environment)
        request = v1.PreviewDeploymentRequest(deployment=deployment)
        method = "ApplicationService/PreviewDeployment"
        return call(method, request, v1.PreviewDeploymentResponse, whole)

    @unary
    def list_applications(self) -> Call[list[v1.Application]]:
        """The newest version of each application, with its ports and counts."""
        method, request = "ApplicationService/ListApplications", v1.ListApplicationsRequest()
        return call(method, request, v1.ListApplicationsResponse, lambda it: list(it.applications))

    @unary
    def get_outline(self, application: str, *, version: int = 0) -> Call[v1.GetOutlineResponse]:
        """The steps and subscriptions of one version of an application; by default, the newest."""
        request = v1.GetOutlineRequest(application=application, version=version)
        return call("ApplicationService/GetOutline", request, v1.GetOutlineResponse, whole)

    @unary
    def get_activity(self, *, application: str = "") -> Call[list[v1.Sample]]:
        """The counts of the last 15 minutes, oldest first."""
        request = v1.GetActivityRequest(application=application)
        method = "ApplicationService/GetActivity"
        return call(method, request, v1.GetActivityResponse, lambda it: list(it.samples))

    @unary
    def list_causes(self, *, application: str = "") -> Call[list[v1.Cause]]:
        """Suspended work, grouped by cause, the largest group first."""
        request = v1.ListCausesRequest(application=application)
        method = "ApplicationService/ListCauses"
        return call(method, request, v1.ListCausesResponse, lambda it: list(it.causes))

    @unary
    def undeploy(self, name: str) -> Call[None]:
        """Removes an application that has no unfinished work. Never sent twice."""
        request = v1.UndeployRequest(name=name)
        return once("ApplicationService/Undeploy", request, v1.UndeployResponse, nothing)

    @unary
    def stop_port(self, application: str, port: str) -> Call[None]:
        """A stopped receive port takes nothing, and a stopped send port keeps queueing."""
        request = v1.StopPortRequest(application=application, port=port)
        return call("ApplicationService/StopPort", request, v1.StopPortResponse, nothing)

    @unary
    def test_port(self, application: str, port: str) -> Call[v1.TestPortResponse]:
        """Has a node connect to a port's partner. It takes and sends no message."""
        request = v1.TestPortRequest(application=application, port=port)
        return call("ApplicationService/TestPort", request, v1.TestPortResponse, whole)

    @unary
    def start_port(self, application: str, port: str) -> Call[None]:
        """Starts a port that is stopped."""
        request = v1.StartPortRequest(application=application, port=port)
        return call("ApplicationService/StartPort", request, v1.StartPortResponse, nothing)

    @unary
    def get_status(self) -> Call[v1.GetStatusResponse]:
        """The state of the node that answers, and each partition's leader. Needs no quorum."""
        return call("ClusterService/GetStatus", v1.GetStatusRequest(), v1.GetStatusResponse, whole)

    @unary
    def add_member(self, name: str, address: str) -> Call[int]:
        """Makes the running node at `address`, its `--peer-listen`, a member.

        Returns the revision from which `get_status` shows whether its replicas have moved.
        """
        request = v1.AddMemberRequest(name=name, address=address)
        return call(
            "ClusterService/AddMember", request, v1.AddMemberResponse, lambda it: it.revision
        )

    @unary
    def remove_member(self, name: str) -> Call[int]:
        """Moves a member's replicas to the others. Returns a revision, as `add_member` does."""
        request = v1.RemoveMemberRequest(name=name)
        return call(
            "ClusterService/RemoveMember", request, v1.RemoveMemberResponse, lambda it: it.revision
        )

    @paged
    def list_audit(self, *, application: str = "", page_size: int = 0) -> Pages[v1.AuditEntry]:
        """What operators have done, oldest first."""
        request = v1.ListAuditRequest(application=application, page_size=page_size)
        return Pages(
            "ClusterService/ListAudit", request, v1.ListAuditResponse, lambda it: it.entries
        )

    @unary
    def await_idle(self) -> Call[None]:
        """Returns once no file waits, no instance is running or delayed, and all is delivered."""
        return call(
            "ClusterService/AwaitIdle", v1.AwaitIdleRequest(), v1.AwaitIdleResponse, nothing
        )


def _deployment(
    files: Mapping[str, bytes | str],
    settings: Mapping[str, str] | None,
    unset: Sequence[str],
    environment: str | None,
) -> v1.DeployRequest:
    encoded = {path: encode(contents) for path, contents in files.items()}
    return v1.DeployRequest(files=encoded, settings=settings, unset=unset, environment=environment)
