package upgrade

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kcp "sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment/mdutil"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

// assertNoRollout asks Cluster API's own code whether it would replace a Machine of a group that is not paused.
func (m *standInManagement) assertNoRollout(c *Cluster) {
	for _, g := range c.Groups {
		if annotations.IsPaused(c.Cluster, g.Owner) {
			continue
		}
		switch owner := g.Owner.(type) {
		case *controlplanev1.KubeadmControlPlane:
			for _, n := range g.Nodes {
				configs := map[string]*bootstrapv1.KubeadmConfig{n.Machine.Name: get[bootstrapv1.KubeadmConfig](m, n.Machine.Name)}
				current, why, err := kcp.UpToDate(ctx, m.Client, c.Cluster, n.Machine, owner, new(metav1.Now()), nil, configs)
				require.NoError(m, err)
				require.True(m, current, "%s: %s", n.Name(), why.LogMessages)
			}
		case *clusterv1.MachineDeployment:
			current, why := mdutil.MachineTemplateUpToDate(&get[clusterv1.MachineSet](m, owner.Name).Spec.Template, &owner.Spec.Template)
			require.True(m, current, "%s: %s", owner.Name, why.LogMessages)
		}
	}
}

func TestFinishedUpgradeIsRecordedAndGivenBack(t *testing.T) {
	for _, found := range []*bool{nil, new(false), new(true)} {
		m := newManagement(t, 3, 2, 0)
		require.Contains(t, get[bootstrapv1.KubeadmConfig](m, "cp1").Spec.ClusterConfiguration.FeatureGates, "ControlPlaneKubeletLocalMode")
		update(m, "c", func(c *clusterv1.Cluster) { c.Spec.Paused = found })
		m.pause()
		m.upgraded("cp1", "cp2", "cp3", "a1", "a2")
		assert.Empty(t, m.giveBack(false))

		c := m.read()
		assert.Equal(t, found, c.Spec.Paused)
		assert.True(t, c.Reached(after))
		c.Spec.Paused = nil
		m.assertNoRollout(c)
		for _, g := range c.Groups {
			assert.Equal(t, after, g.Owner.GetLabels()[v1beta1.MinVersionLabel])
			assert.Equal(t, map[string]string{v1beta1.UpgradedFromAnnotation: before}, g.Owner.GetAnnotations())
		}
		for _, n := range c.Nodes() {
			assert.Equal(t, after, n.Machine.Annotations[v1beta1.UpgradedToAnnotation])
		}
		assert.Equal(t, "v1.34.0", get[clusterv1.MachineSet](m, "a-old").Spec.Template.Spec.Version)
	}
}

func TestOnlyWhatIsHalfUpgradedStaysPaused(t *testing.T) {
	for name, c := range map[string]struct {
		arrange         func(*standInManagement)
		failed, aborted []string
		obstacle        string
	}{
		"nothing was touched":         {func(*standInManagement) {}, nil, nil, ""},
		"a control plane rolled back": {func(m *standInManagement) { m.leaveAt("cp1", v1beta1.NodeRolledBack, false) }, nil, nil, ""},
		"its components stay new": {func(m *standInManagement) { m.leaveAt("cp1", v1beta1.NodeRolledBack, true) },
			[]string{"cp"}, []string{"cp"}, "half upgraded, with cp1, cp2 not at"},
		"one control plane of two": {func(m *standInManagement) { m.upgraded("cp1") }, []string{"cp"}, []string{"cp"}, "with cp2 not at"},
		"the control plane alone":  {func(m *standInManagement) { m.upgraded("cp1", "cp2") }, nil, nil, ""},
		"one worker of two":        {func(m *standInManagement) { m.upgraded("cp1", "cp2", "a1") }, []string{"a"}, nil, ""},
		"a worker that did not come back": {func(m *standInManagement) {
			m.upgraded("cp1", "cp2")
			m.leaveAt("a1", v1beta1.NodeRollingBack, false)
		}, []string{"a"}, []string{"a"}, "a1 is neither upgraded nor rolled back"},
		"the new version was committed early": {func(m *standInManagement) {
			update(m, "b", func(d *clusterv1.MachineDeployment) { d.Spec.Template.Spec.Version = after })
		}, []string{"b"}, []string{"b"}, "would replace b1"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newManagement(t, 2, 2, 1)
			m.pause()
			c.arrange(m)
			m.giveBack(false)
			assert.Equal(t, c.failed, m.paused())
			obstacle := m.giveBack(true)
			assert.Equal(t, c.aborted, m.paused())
			assert.Contains(t, obstacle, c.obstacle)
			assert.Equal(t, c.obstacle == "", obstacle == "")
			m.assertNoRollout(m.read())
		})
	}
}

func TestDeletionsDoNotHangOnThePause(t *testing.T) {
	for name, victim := range map[string]func(*standInManagement) Owner{
		"the Cluster":         func(m *standInManagement) Owner { return get[clusterv1.Cluster](m, "c") },
		"the control plane":   func(m *standInManagement) Owner { return get[controlplanev1.KubeadmControlPlane](m, "cp") },
		"one of its Machines": func(m *standInManagement) Owner { return get[clusterv1.Machine](m, "cp2") },
	} {
		t.Run(name, func(t *testing.T) {
			m := newManagement(t, 3)
			m.pause()
			m.upgraded("cp1")
			m.giveBack(false)
			require.NoError(t, m.Delete(ctx, victim(m)))
			m.giveBack(false)
			assert.Empty(t, m.paused())
			m.assertNoRollout(m.read())
			assert.Contains(t, m.giveBack(true), "cp3", "the claims still say what is not upgraded")
			assert.Empty(t, m.paused())
		})
	}
}

func TestNoPauseIsMadeThatMayOutliveTheKKCluster(t *testing.T) {
	for why, victim := range map[string]func(*standInManagement) Owner{
		"Cluster c is being deleted": func(m *standInManagement) Owner { return get[clusterv1.Cluster](m, "c") },
		"no node left":               func(m *standInManagement) Owner { return get[clusterv1.Machine](m, "cp1") },
	} {
		m := newManagement(t, 1)
		require.NoError(t, m.Delete(ctx, victim(m)))
		assert.ErrorContains(t, m.read().Pause(ctx), why)
		assert.Empty(t, m.paused())
	}

	m := newManagement(t, 1)
	earlier := m.read()
	require.NoError(t, m.Delete(ctx, get[clusterv1.Cluster](m, "c")))
	assert.True(t, apierrors.IsConflict(earlier.Pause(ctx)))
	assert.Empty(t, m.paused())
}

func TestDeletingTheOnlyUpgradedControlPlaneKeepsItsVersion(t *testing.T) {
	m := newManagement(t, 3)
	m.pause()
	m.upgraded("cp1")
	require.NoError(t, m.Delete(ctx, get[clusterv1.Machine](m, "cp1")))
	m.giveBack(false)
	assert.Equal(t, after, get[controlplanev1.KubeadmControlPlane](m, "cp").Spec.Version, "kubeadm's ConfigMap has that")
	assert.Empty(t, m.paused())
	m.assertNoRollout(m.read())
}

func TestAnotherProvidersControlPlaneIsLeftAlone(t *testing.T) {
	m := newManagement(t, 0, 1, 0)
	update(m, "cp", func(cp *controlplanev1.KubeadmControlPlane) {
		cp.Spec.MachineTemplate.Spec.InfrastructureRef.Kind = "OtherTemplate"
	})
	m.giveBack(false)
	assert.Equal(t, before, get[clusterv1.MachineDeployment](m, "b").Spec.Template.Spec.Version)
	m.upgraded("a1")
	m.giveBack(false)
	assert.Equal(t, before, get[controlplanev1.KubeadmControlPlane](m, "cp").Spec.Version)
}

func TestRefusedVersionHoldsOnlyItsGroup(t *testing.T) {
	m := newManagement(t, 1, 1)
	m.pause()
	m.upgraded("cp1", "a1")
	m.Client = interceptor.NewClient(m.Client.(client.WithWatch), interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, options ...client.PatchOption) error {
			if set, ok := o.(*clusterv1.MachineSet); ok && *VersionOf(set) == after {
				return apierrors.NewBadRequest("a policy forbids it")
			}
			return c.Patch(ctx, o, patch, options...)
		},
	})
	assert.Contains(t, m.giveBack(true), "MachineSet a cannot be changed: a policy forbids it")
	assert.Equal(t, []string{"a"}, m.paused())
}

func TestPauseOfTheUsersOwnIsLeft(t *testing.T) {
	m := newManagement(t, 1, 1)
	update(m, "a", func(d *clusterv1.MachineDeployment) {
		d.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
	})
	m.pause()
	m.upgraded("cp1", "a1")
	m.giveBack(true)
	assert.Equal(t, []string{"a"}, m.paused())
}

// Wherever an upgrade stops, and whichever writes lose their answer, at no moment would Cluster API replace a Machine.
func TestNoMachineIsEverReplaced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newManagement(t, rapid.IntRange(1, 2).Draw(t, "control planes"), rapid.SliceOfN(rapid.IntRange(0, 2), 0, 2).Draw(t, "workers")...)
		m.afterWrite = func() error {
			m.assertNoRollout(m.read())
			if rapid.IntRange(0, 5).Draw(t, "lost") == 5 {
				return errors.New("connection reset")
			}
			return nil
		}
		m.pause()
		for stop := rapid.IntRange(0, 6).Draw(t, "nodes"); stop > 0; stop-- {
			var nodes []Node
			m.untilSeen(func(c *Cluster) (err error) {
				if err = c.RecordFinished(ctx, after); err == nil {
					_, nodes, err = c.Next(ctx, after, false)
				}
				return err
			})
			if len(nodes) > 0 {
				m.upgraded(nodes[0].Name())
			}
			if rapid.Bool().Draw(t, "a manifest takes the pause away") {
				update(m, "c", func(c *clusterv1.Cluster) { c.Spec.Paused = new(false) })
			}
		}
		if m.giveBack(true) == "" {
			assert.Empty(t, m.paused())
			for _, n := range m.read().Nodes() {
				assert.Equal(t, n.Claim().Version(), n.Machine.Spec.Version, n.Name())
				if n.Machine.Spec.Version == after {
					assert.Equal(t, after, n.Machine.Annotations[v1beta1.UpgradedToAnnotation], n.Name())
				}
			}
		}
		m.assertNoRollout(m.read())
	})
}
