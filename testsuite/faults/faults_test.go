//go:build e2e

package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson-project/cluster-api-provider-keelson/activities"
	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/faults/beat"
	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/internal/process"
	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/lab"
	"github.com/keelson-project/cluster-api-provider-keelson/worker"
	"github.com/keelson-project/cluster-api-provider-keelson/workflows"
)

// action works on the subject that is held, or on all at once.
type action func(*hold, context.Context) error

// fault begins while a beat is held, and ends when it has lasted.
type fault struct {
	name       string
	begin, end action
	lasts      time.Duration
	// everywhere means that it strikes all subjects.
	everywhere bool
	// interrupts means that it ends the attempt, but not its command.
	interrupts bool
	// byHand means that a person did it, so a person may have to mend it.
	byHand bool
	// stopsUpgrades means that an upgrade refuses to go on, or rolls back. Only a person starts it again.
	stopsUpgrades bool
	// deletes means that the operation does not go on. restores means that it needs a backup.
	deletes, restores bool
	// pinned are in every sample, since they once failed.
	pinned []trial
}

const (
	brief = 4 * time.Second
	// These outlast an activity's heartbeat timeout, a leader's lease, and the silence that a connection bears.
	pastHeartbeat, pastLease, pastKeepalive = 25 * time.Second, 16 * time.Second, time.Minute
)

var noFault = &fault{name: "no fault"}

// The worker is killed first, so that one process then shows what all the others leave behind.
var faults = []*fault{
	{name: "worker killed", everywhere: true, interrupts: true, begin: (*hold).killWorker, end: (*hold).restartWorker},
	{name: "manager killed", everywhere: true, begin: stop(lab.Manager), lasts: brief, end: restart(lab.Manager)},
	{name: "Temporal killed", everywhere: true, begin: stop(lab.Temporal), lasts: brief, end: restart(lab.Temporal)},
	{name: "Temporal cut off", everywhere: true, interrupts: true, begin: filterTemporal("-I"), lasts: pastHeartbeat, end: filterTemporal("-D")},
	{name: "Temporal wiped", everywhere: true, interrupts: true, begin: (*hold).wipeTemporal, end: restart(lab.Temporal)},
	// A manager that has lost its lease ends, and a kubelet would start it again.
	{name: "API server down", everywhere: true, begin: stop(lab.APIServer), lasts: pastLease, end: restart(lab.APIServer, lab.Manager)},
	{name: "objects restored", byHand: true, restores: true, begin: (*hold).restore},
	{name: "SSH reset", interrupts: true, begin: filterSSH("-I", reset), lasts: brief, end: filterSSH("-D", reset)},
	{name: "SSH silent", interrupts: true, begin: filterSSH("-I", "DROP"), lasts: pastKeepalive, end: filterSSH("-D", "DROP")},
	{name: "host rebooted", begin: (*hold).cutPower, end: (*hold).boot},
	{name: "disk full", stopsUpgrades: true, begin: (*hold).fillDisk, lasts: brief, end: (*hold).freeDisk, pinned: []trial{
		{operation: bootstrap, points: []point{{kind: beat.Ending, command: "before"}, {kind: beat.Begun, command: join}}},
		{operation: reprovision, points: []point{{visit: visit{Step: beat.Step{Workflow: workflows.Reprovision.Type, Name: "script"}}, kind: beat.Disk}}},
	}},
	{name: "workflow terminated", byHand: true, interrupts: true, begin: (*hold).terminate},
	{name: "workflow cancelled", byHand: true, interrupts: true, begin: (*hold).cancel},
	{name: "workflow reset", interrupts: true, begin: (*hold).reset},
	{name: "stale workflow", begin: (*hold).runStaleWorkflow},
	{name: "Cluster paused", begin: pause(true), lasts: brief, end: pause(false)},
	{name: "Machine deleted", byHand: true, deletes: true, interrupts: true, begin: (*hold).deleteMachine, pinned: []trial{
		{operation: upgrade, points: []point{{visit: visit{Step: beat.Step{Workflow: workflows.Upgrade.Type, Name: "pause"}}, kind: beat.End}}},
	}},
	{name: "Cluster deleted", deletes: true, interrupts: true, begin: (*hold).deleteCluster, pinned: []trial{
		{operation: upgrade, points: []point{{visit: visit{Step: beat.Step{Workflow: workflows.Upgrade.Type, Name: "pause"}}, kind: beat.Write}}},
	}},
}

func (f *fault) strikeAlone(ctx context.Context, h *hold) error { return f.strike(ctx, h) }

func (f *fault) strike(ctx context.Context, held ...*hold) error {
	err := f.begin(held[0], ctx)
	for _, h := range held {
		if f.interrupts && h.command != "" {
			h.lingering.Store(h)
			// The next attempt may wait for the command.
			time.AfterFunc(f.lasts+pastHeartbeat+attachTime, h.release)
		} else {
			h.release()
		}
	}
	time.Sleep(f.lasts)
	if f.end != nil {
		err = errors.Join(err, f.end(held[0], ctx))
	}
	return err
}

func stop(part string) action {
	return func(_ *hold, ctx context.Context) error { return theLab.Stop(ctx, part) }
}

func restart(parts ...string) action {
	return func(_ *hold, ctx context.Context) (err error) {
		for _, part := range parts {
			err = errors.Join(err, theLab.Start(ctx, part))
		}
		return err
	}
}

func (*hold) wipeTemporal(ctx context.Context) error { return theLab.WipeTemporal(ctx) }

const reset = "REJECT --reject-with tcp-reset"

func iptables(ctx context.Context, format string, args ...any) error {
	return process.Run(theLab.Command(ctx, "iptables", strings.Fields("--wait "+fmt.Sprintf(format, args...))...))
}

func filterTemporal(verb string) action {
	return func(_ *hold, ctx context.Context) error {
		return iptables(ctx, "%s INPUT -p tcp --dport 7233 -j DROP", verb)
	}
}

func filterSSH(verb, target string) action {
	return func(h *hold, ctx context.Context) error {
		// What the host sends is turned away too, so that both ends see it.
		return errors.Join(
			iptables(ctx, "%s OUTPUT -p tcp -d %s --dport 22 ! --tcp-flags RST RST -j %s", verb, h.host.Address, target),
			iptables(ctx, "%s INPUT -p tcp -s %s --sport 22 ! --tcp-flags RST RST -j %s", verb, h.host.Address, target))
	}
}

func (h *hold) cutPower(ctx context.Context) error {
	defer h.ledger.cutPower()
	return theLab.Stop(ctx, h.host.Name)
}

func (h *hold) boot(ctx context.Context) error     { return theLab.Start(ctx, h.host.Name) }
func (h *hold) fillDisk(ctx context.Context) error { return h.host.FillDisk(ctx) }
func (h *hold) freeDisk(context.Context) error     { return h.host.FreeDisk() }

func (h *hold) terminate(ctx context.Context) error {
	return theLab.Temporal.TerminateWorkflow(ctx, h.workflowID, "", "by hand")
}

func (h *hold) cancel(ctx context.Context) error {
	return theLab.Temporal.CancelWorkflow(ctx, h.workflowID, "")
}

// reset goes back to the first, a middle or the last point that the history has, by the seed.
func (h *hold) reset(ctx context.Context) error {
	var tasks []int64
	for history := theLab.Temporal.GetWorkflowHistory(ctx, h.workflowID, "", false, 0); history.HasNext(); {
		event, err := history.Next()
		if err != nil {
			return err
		}
		if event.EventType == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.EventId)
		}
	}
	_, err := theLab.Temporal.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: lab.TemporalNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: h.workflowID}, Reason: "by hand",
		WorkflowTaskFinishEventId: tasks[(len(tasks)-1)*((int(*seed)+len(h.String()))%3)/2],
	})
	return err
}

// runStaleWorkflow starts the opposite of what Kubernetes asks for, with the claim's own token, and waits for its end.
func (h *hold) runStaleWorkflow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	v, err := h.look(ctx, theLab.Management)
	if err != nil {
		return err
	}
	claim, op := ptr.Deref(v.host.Spec.Claim, v1beta1.Claim{Token: "earlier"}), workflows.Clean
	if claim.WantsClean() {
		op = workflows.Bootstrap
	}
	queue, err := worker.OwnTaskQueue(ctx, theLab.Management)
	if err != nil {
		return err
	}
	stale, err := theLab.Temporal.ExecuteWorkflow(ctx, temporal.StartWorkflowOptions{ID: "by-hand/" + rand.Text(), TaskQueue: queue}, op.Type,
		activities.ClaimRef{HostRef: activities.HostRef{Namespace: h.namespace, Host: h.host.Name}, Token: claim.Token})
	if err == nil {
		// How it ends does not matter, but what it has done.
		_ = stale.Get(ctx, nil)
	}
	return errors.Join(err, ctx.Err())
}

func pause(paused bool) action {
	return func(h *hold, ctx context.Context) error {
		return merge(ctx, &clusterv1.Cluster{ObjectMeta: h.meta(h.cluster)}, `{"spec": {"paused": %t}}`, paused)
	}
}

func (h *hold) deleteMachine(ctx context.Context) error {
	return theLab.Management.DeleteAllOf(ctx, &clusterv1.Machine{}, client.InNamespace(h.namespace), client.HasLabels{clusterv1.MachineDeploymentNameLabel})
}

func (h *hold) deleteCluster(ctx context.Context) error {
	h.exists, h.joined = false, false
	return theLab.Management.Delete(ctx, &clusterv1.Cluster{ObjectMeta: h.meta(h.cluster)})
}
