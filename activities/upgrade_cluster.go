package activities

import (
	"context"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/fault"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/upgrade"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/workload"
)

const (
	// checkPatience bears a short fault before anything is touched.
	checkPatience = 20 * time.Second
	// maxBatch keeps a history short: the workflow can start afresh between batches.
	maxBatch = 100
)

// UpgradeRef names one request for a cluster's upgrade.
type UpgradeRef struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Token     string `json:"token"`
	Version   string `json:"version"`
	// ForAbort means that the run upgrades only what keeps an abort from ending.
	ForAbort bool `json:"forAbort,omitempty"`
}

// Batch is nodes of one group whose turn has come.
type Batch struct {
	Nodes  []NodeUpgradeRef `json:"nodes,omitempty"`
	AtOnce int              `json:"atOnce,omitempty"`
}

// requested is a cluster whose KKCluster asks for the upgrade.
type requested struct {
	*attempt
	UpgradeRef
	survey    *upgrade.Cluster
	kkCluster *v1beta1.KKCluster
}

// request checks that this upgrade is the one that is asked for, and surveys the cluster.
func (t *attempt) request(ctx context.Context, ref UpgradeRef) (requested, error) {
	r, cluster := requested{attempt: t, UpgradeRef: ref, kkCluster: &v1beta1.KKCluster{}}, &clusterv1.Cluster{}
	if err := t.require(ctx, ref.Namespace, ref.Cluster, cluster); err != nil {
		return r, err
	}
	if err := t.require(ctx, ref.Namespace, cluster.Spec.InfrastructureRef.Name, r.kkCluster); err != nil {
		return r, err
	}
	if r.kkCluster.UpgradeTarget() != ref.Version || r.kkCluster.Annotations[v1beta1.UpgradeTokenAnnotation] != ref.Token {
		return r, notWanted("KKCluster %s does not ask for this upgrade to %s", r.kkCluster.Name, ref.Version)
	}
	var err error
	r.survey, err = upgrade.Read(ctx, t.Client, cluster)
	return r, err
}

// whileRequested runs a step that goes on with the upgrade.
func (a *Activities) whileRequested(ctx context.Context, ref UpgradeRef, step func(context.Context, requested) error) error {
	return a.try(ctx, func(ctx context.Context, t *attempt) error {
		r, err := t.request(ctx, ref)
		if err != nil {
			return err
		}
		// An upgrade with no node left has nothing to stop.
		if len(r.survey.Pending(ref.Version)) > 0 {
			if err := mayGoOn(r.kkCluster, r.survey, ref.ForAbort); err != nil {
				return err
			}
		}
		return step(ctx, r)
	})
}

// mayGoOn says why an upgrade by annotation must not disturb another node.
func mayGoOn(k *v1beta1.KKCluster, survey *upgrade.Cluster, forAbort bool) error {
	switch {
	case !k.DeletionTimestamp.IsZero():
		return interrupted(upgrade.Describe(k))
	case survey.Deleting != "":
		return interrupted(survey.Deleting)
	case k.AbortsUpgrade() && !forAbort:
		return errAborted
	case annotations.HasPaused(k):
		return fault.Waiting(v1beta1.ClusterPausedReason, "waiting while KKCluster %s is paused", k.Name)
	default:
		return nil
	}
}

var errAborted = fault.Refusal(v1beta1.UpgradeAbortedReason, "an abort was asked for")

func interrupted(object string) error {
	return fault.Refusal(v1beta1.UpgradeInterruptedReason, "%s is being deleted", object)
}

// CheckCluster checks the version step, and that Nodes, control plane and etcd are healthy.
func (a *Activities) CheckCluster(ctx context.Context, ref UpgradeRef) error {
	return a.whileRequested(ctx, ref, func(ctx context.Context, r requested) error {
		pending := r.survey.Pending(ref.Version)
		// A node that an earlier run left out of service may be why the cluster is not well.
		if len(pending) == 0 || slices.ContainsFunc(pending, upgrade.Node.OutOfService) {
			return nil
		}
		if err := r.survey.CheckStep(ref.Version); err != nil {
			return err
		}
		if err := r.survey.CheckTopology(ctx, ref.Version); err != nil {
			return err
		}
		w, err := workload.Connect(ctx, r.Client, client.ObjectKeyFromObject(r.survey))
		if err != nil {
			return err
		}
		planes := r.survey.ControlPlanes().Nodes
		return r.patiently(ctx, checkPatience, func() error {
			if err := r.survey.CheckHealth(ctx, w); err != nil {
				return err
			}
			if len(planes) == 0 {
				return upgrade.CheckServerVersion(ctx, w, ref.Version)
			}
			return onHost(planes[0], r.checkEtcd(ctx, planes[0]))
		})
	})
}

func (t *attempt) checkEtcd(ctx context.Context, n upgrade.Node) error {
	h, err := t.connect(ctx, n.Host, n.Claim().Token)
	if err != nil {
		return err
	}
	return h.CheckEtcd(ctx)
}

// StageHosts puts the new programs and images on every host, beside those in use.
func (a *Activities) StageHosts(ctx context.Context, ref UpgradeRef) error {
	return a.whileRequested(ctx, ref, func(ctx context.Context, r requested) error {
		return r.stage(ctx, r.survey, r.kkCluster, r.survey.Pending(ref.Version), ref.Version)
	})
}

// PauseCluster keeps Cluster API from acting on what the upgrade changes.
func (a *Activities) PauseCluster(ctx context.Context, ref UpgradeRef) error {
	return a.whileRequested(ctx, ref, func(ctx context.Context, r requested) error {
		return r.untilSeen(ctx, func(r requested) error {
			if err := r.survey.Pause(ctx); err != nil || len(r.survey.Pending(ref.Version)) == 0 {
				return err
			}
			// A Machine that came since the check would never get its Node now.
			return r.survey.CheckStep(ref.Version)
		})
	})
}

// untilSeen repeats a change, each time from a new survey, until Cluster API has seen it.
func (r requested) untilSeen(ctx context.Context, change func(requested) error) error {
	return r.patiently(ctx, forever, func() error {
		fresh, err := r.request(ctx, r.UpgradeRef)
		if err != nil {
			return err
		}
		return change(fresh)
	})
}

// NextNodes records the new version on the groups that have finished, and says whose turn it is. At the end that is nobody's.
func (a *Activities) NextNodes(ctx context.Context, ref UpgradeRef) (batch Batch, err error) {
	err = a.whileRequested(ctx, ref, func(ctx context.Context, r requested) error {
		return r.untilSeen(ctx, func(r requested) error {
			if err := r.survey.CheckAnyNode(); err != nil {
				return err
			}
			if err := r.survey.RecordFinished(ctx, ref.Version); err != nil || len(r.survey.Pending(ref.Version)) == 0 {
				return err
			}
			group, nodes, err := r.survey.Next(ctx, ref.Version, r.kkCluster.AbortsUpgrade())
			if err != nil {
				return err
			}
			if len(nodes) == 0 {
				return errAborted
			}
			batch = Batch{AtOnce: atOnce(r.kkCluster, group)}
			for _, n := range nodes[:min(len(nodes), max(maxBatch, batch.AtOnce))] {
				batch.Nodes = append(batch.Nodes, NodeUpgradeRef{
					ClaimRef: ClaimRef{HostRef{ref.Namespace, n.Host.Name}, n.Claim().Token},
					Version:  ref.Version, ControlPlane: n.IsControlPlane(), ForAbort: ref.ForAbort,
				})
			}
			return nil
		})
	})
	return batch, err
}

func atOnce(k *v1beta1.KKCluster, g *upgrade.Group) int {
	if g.ControlPlane {
		return 1
	}
	return k.Spec.Upgrade.AtOnce(len(g.Nodes))
}

// GiveClusterBack takes the pause away, from all but a group that is half upgraded.
func (a *Activities) GiveClusterBack(ctx context.Context, ref UpgradeRef) error {
	return a.try(ctx, func(ctx context.Context, t *attempt) error {
		return requested{attempt: t, UpgradeRef: ref}.untilSeen(ctx, func(r requested) error {
			_, err := r.survey.GiveBack(ctx, ref.Version, r.kkCluster.AbortsUpgrade())
			return err
		})
	})
}
