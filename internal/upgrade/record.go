package upgrade

import (
	"context"
	"slices"

	"github.com/blang/semver/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/fault"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/machinepool"
)

// RecordFinished writes the version on each group whose nodes all run it. It
// gives a waiting error until Cluster API has seen that.
func (c *Cluster) RecordFinished(ctx context.Context, version string) error {
	for _, g := range c.Groups {
		if c.finished(g, version) {
			if err := c.record(ctx, g, version); err != nil {
				return err
			}
		}
	}
	return nil
}

// record writes under a pause of the group's own, which lasts if the Cluster's is taken away halfway.
func (c *Cluster) record(ctx context.Context, g *Group, version string) error {
	differs := func(o Owner) bool { return !says(o, version) }
	behind := differs(g.Owner) || slices.ContainsFunc(g.owners(), differs) || slices.ContainsFunc(g.Nodes, func(n Node) bool { return differs(n.Machine) })
	if heldByUs(g.Owner) || behind {
		if err := c.hold(ctx, g); err != nil {
			return err
		}
		if err := g.atRest(); err != nil {
			return err
		}
		if err := c.write(ctx, g, version); err != nil {
			return err
		}
		if err := g.atRest(); err != nil {
			return err
		}
		if _, silent := g.Owner.(k3sControlPlane); silent && behind {
			return fault.Waiting(v1beta1.WaitingForClusterAPIReason, "giving the controller of %s a moment to see its Machines' version", Describe(g.Owner))
		}
	}
	if err := c.endDeferral(ctx, g); err != nil {
		return err
	}
	return c.lift(ctx, g)
}

// write changes the sets first: once their owner has the version, an empty one no longer belongs to the group.
func (c *Cluster) write(ctx context.Context, g *Group, version string) error {
	if err := c.recordTopology(ctx, version); err != nil {
		return err
	}
	for _, set := range g.Sets {
		if err := edit(ctx, c.client, set, func() { giveVersion(set, version) }); err != nil {
			return err
		}
	}
	from := *VersionOf(g.Owner)
	for _, n := range g.Nodes {
		if n.Machine.Spec.Version != "" && v1beta1.CompareVersions(n.Machine.Spec.Version, from) < 0 {
			from = n.Machine.Spec.Version
		}
	}
	err := edit(ctx, c.client, g.Owner, func() {
		setMinVersion(g.Owner, from, version)
		giveVersion(g.Owner, version)
	})
	if err != nil {
		return err
	}
	for _, n := range g.Nodes {
		if controlPlane, ok := g.Owner.(*controlplanev1.KubeadmControlPlane); ok {
			if err := c.followGates(ctx, controlPlane, n.Machine, version); err != nil {
				return err
			}
		}
		if err := c.setVersion(ctx, g, n.Machine, version); err != nil {
			return err
		}
	}
	return nil
}

// recordAsTheyAre gives each Machine the version that it runs. A MachineSet does not mind that they differ.
func (c *Cluster) recordAsTheyAre(ctx context.Context, g *Group) error {
	for _, n := range g.Nodes {
		if running := n.Claim().Version(); running != "" {
			if err := c.setVersion(ctx, g, n.Machine, running); err != nil {
				return err
			}
		}
	}
	return nil
}

// setVersion also fences the Machine's controller off until its cache has the version, which nothing of it reports.
func (c *Cluster) setVersion(ctx context.Context, g *Group, machine *clusterv1.Machine, version string) error {
	return editMachine(ctx, c.client, machine, func() {
		giveVersion(machine, version)
		if len(g.owners()) > 0 {
			metav1.SetMetaDataAnnotation(&machine.ObjectMeta, v1beta1.UpgradedToAnnotation, version)
		}
	})
}

// followGates gives a Machine's KubeadmConfig the feature gates that its control plane expects at the version.
func (c *Cluster) followGates(ctx context.Context, owner *controlplanev1.KubeadmControlPlane, machine *clusterv1.Machine, version string) error {
	config, err := kubeadmConfig(ctx, c.client, machine)
	if config == nil {
		return err
	}
	return edit(ctx, c.client, config, func() {
		gates := &config.Spec.ClusterConfiguration.FeatureGates
		for _, gate := range DroppedGates(machine.Spec.Version, version) {
			if _, users := owner.Spec.KubeadmConfigSpec.ClusterConfiguration.FeatureGates[gate]; !users {
				delete(*gates, gate)
			}
		}
	})
}

// DroppedGates are the kubeadm feature gates that the control-plane provider sets at one version and not at the next.
func DroppedGates(from, to string) []string {
	var dropped []string
	kept := providerGates(to)
	for gate := range providerGates(from) {
		if _, stays := kept[gate]; !stays {
			dropped = append(dropped, gate)
		}
	}
	slices.Sort(dropped)
	return dropped
}

func providerGates(version string) map[string]bool {
	var spec bootstrapv1.KubeadmConfigSpec
	if v, err := semver.ParseTolerant(version); err == nil {
		desiredstate.DefaultFeatureGates(&spec, v)
	}
	return spec.ClusterConfiguration.FeatureGates
}

// kubeadmConfig returns the Machine's KubeadmConfig, or nil if it has none.
func kubeadmConfig(ctx context.Context, c client.Reader, machine *clusterv1.Machine) (*bootstrapv1.KubeadmConfig, error) {
	machine = machine.DeepCopy()
	if _, err := machinepool.Complete(ctx, c, machine, ""); err != nil {
		return nil, err
	}
	ref := machine.Spec.Bootstrap.ConfigRef
	if ref.Kind != "KubeadmConfig" {
		return nil, nil
	}
	config := &bootstrapv1.KubeadmConfig{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: ref.Name}, config); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return config, nil
}
