package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/fault"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/workload"
)

// maxKubeletLag is how many minor versions a kubelet may be behind its API server.
const maxKubeletLag = 3

func refused(format string, args ...any) error {
	return fault.Refusal(v1beta1.UpgradeRefusedReason, format, args...)
}

// CheckStep says why the whole cluster cannot be taken to the version.
func (c *Cluster) CheckStep(version string) error {
	switch {
	case c.Deleting != "":
		return fault.Refusal(v1beta1.UpgradeInterruptedReason, "%s is being deleted: wait until it has gone", c.Deleting)
	case v1beta1.CompareVersions(c.Spec.Topology.Version, version) > 0:
		return refused("the Cluster's topology already asks for %s: choose that or later", c.Spec.Topology.Version)
	case c.unowned != "":
		return refused("the new version could not be recorded for %s: upgrade it through that object", c.unowned)
	}
	for _, g := range c.Groups {
		if asked := *VersionOf(g.Owner); v1beta1.CompareVersions(asked, version) > 0 {
			return refused("%s already asks for %s: choose that or later", Describe(g.Owner), asked)
		}
		for _, n := range g.Nodes {
			if n.Host == nil || !n.Machine.Status.NodeRef.IsDefined() {
				return fault.Refusal(v1beta1.ClusterUnhealthyReason, "Machine %s has no Node: wait for it to join, or scale it away", n.Machine.Name)
			}
			if Asked(n.Machine) != "" {
				return refused("%s is updating Machine %s in place: let that finish", Describe(g.Owner), n.Machine.Name)
			}
			if err := n.Claim().CheckUpgradeStep(version); err != nil {
				return refused("host %s: %w", n.Name(), err)
			}
		}
	}
	return nil
}

// CheckAnyNode refuses a cluster with none: the version would be recorded nowhere, and the next Machine would have the old one.
func (c *Cluster) CheckAnyNode() error {
	if len(c.Nodes()) == 0 {
		return fault.Refusal(v1beta1.UpgradeInterruptedReason, "the cluster has no node left to upgrade: wait for one to join")
	}
	return nil
}

// CheckTurn gives a waiting error until the node may be taken out of service for the
// version. atOnce limits the workers that are. Zero leaves that to Cluster API, which
// has no rollout that another node's failure could end, so the node then waits it out.
func (c *Cluster) CheckTurn(n Node, version string, atOnce int) error {
	if err := n.Claim().CheckUpgradeStep(version); err != nil {
		return refused("%w", err)
	}
	if n.OutOfService() {
		return c.checkNoFailureSince(n, version, atOnce)
	}
	wait := func(format string, args ...any) error {
		return fault.Waiting(v1beta1.WaitingForTurnReason, format, args...)
	}
	var busy []Node
	for _, other := range c.Nodes() {
		claim := other.Claim()
		switch {
		case other.Machine.Name == n.Machine.Name || other.Host == nil:
			continue
		case !n.begun(version) && other.begun(version) && claim.Upgrade.Stage != v1beta1.NodeUpgrading:
			if atOnce > 0 {
				return failedFirst(other)
			}
			return wait("waiting for host %s, whose upgrade has failed", other.Name())
		case n.IsControlPlane() && minor(version)-minor(claim.Version()) > maxKubeletLag:
			return refused("the kubelet of host %s, at %s, would be more than %d minor versions behind: upgrade it first", other.Name(), claim.Version(), maxKubeletLag)
		case !n.IsControlPlane() && other.IsControlPlane() && v1beta1.CompareVersions(claim.Version(), version) < 0:
			return wait("waiting for the control plane to run %s or later: host %s has %s", version, other.Name(), claim.Version())
		case claim.Upgrade.OutOfService():
			busy = append(busy, other)
		}
	}
	if len(busy) > 0 && (n.IsControlPlane() || slices.ContainsFunc(busy, Node.IsControlPlane) || atOnce > 0 && len(busy) >= atOnce) {
		return wait("waiting for %s to be back in service", names(busy))
	}
	return nil
}

// checkNoFailureSince ends a drain that may be waiting for the pods of a node that has failed meanwhile.
func (c *Cluster) checkNoFailureSince(n Node, version string, atOnce int) error {
	for _, other := range c.Nodes() {
		// The node itself was read before the survey, and a run that was reset may have begun its rollback since.
		record, itself := other.Claim().Upgrade, other.Machine.Name == n.Machine.Name
		if atOnce > 0 && !itself && other.begun(version) && record.Stage != v1beta1.NodeUpgrading && n.Claim().Upgrade.Stage == v1beta1.NodeUpgrading &&
			record.Since.After(n.Claim().Upgrade.Since.Time) {
			return failedFirst(other)
		}
	}
	return nil
}

func failedFirst(n Node) error {
	return fault.Refusal(v1beta1.WaitingForTurnReason, "the upgrade of host %s has failed", n.Name())
}

// CheckServerVersion keeps a kubelet from passing the API server, whoever runs that.
func CheckServerVersion(ctx context.Context, w *workload.Cluster, version string) error {
	server, err := w.Version(ctx)
	if err != nil {
		return unhealthy([]string{"the API server does not answer: " + err.Error()})
	}
	if minor(server) < minor(version) {
		return fault.Waiting(v1beta1.WaitingForTurnReason, "waiting for the control plane to run %s: the API server has %s", version, server)
	}
	return nil
}

// minor is the number in the middle of a version.
func minor(version string) (n int) {
	_, rest, _ := strings.Cut(version, ".")
	_, _ = fmt.Sscanf(rest, "%d", &n) // What is no version counts as the oldest.
	return n
}
