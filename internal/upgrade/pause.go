package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/fault"
)

// The values of a Cluster's PausedForUpgradeAnnotation.
const (
	foundUnset = "was-unset"
	foundFalse = "was-false"
)

// PausedByUs reports whether the Cluster has a pause that an upgrade has to take away.
func (c *Cluster) PausedByUs() bool {
	return metav1.HasAnnotation(c.ObjectMeta, v1beta1.PausedForUpgradeAnnotation)
}

func heldByUs(o Owner) bool {
	return o.GetAnnotations()[clusterv1.PausedAnnotation] == v1beta1.UpgradeMark
}

// Pause pauses the Cluster, and gives a waiting error until Cluster API has come to rest.
func (c *Cluster) Pause(ctx context.Context) error {
	// In both cases the KKCluster may be about to go, and nobody would be left to end the pause.
	if deleting(c) {
		return fault.Refusal(v1beta1.UpgradeInterruptedReason, "%s is being deleted", Describe(c.Cluster))
	}
	if err := c.CheckAnyNode(); err != nil {
		return err
	}
	if !ptr.Deref(c.Spec.Paused, false) {
		err := edit(ctx, c.client, c.Cluster, func() {
			found := foundUnset
			if c.Spec.Paused != nil {
				found = foundFalse
			}
			annotate(c.Cluster, v1beta1.PausedForUpgradeAnnotation, found)
			c.Spec.Paused = new(true)
		})
		if err != nil {
			return err
		}
	}
	for _, g := range c.Groups {
		if err := g.atRest(); err != nil {
			return err
		}
	}
	return nil
}

// atRest waits for the group's controllers to have seen their objects as they are, and paused.
// One that went on from an older view of them would replace Machines.
func (g *Group) atRest() error {
	for _, o := range g.owners() {
		if _, silent := o.(k3sControlPlane); silent {
			continue
		}
		paused := conditions.Get(o, clusterv1.PausedCondition)
		if paused == nil || paused.Status != metav1.ConditionTrue || paused.ObservedGeneration < o.GetGeneration() {
			return fault.Waiting(v1beta1.WaitingForClusterAPIReason, "waiting for Cluster API's controller to report %s as paused", Describe(o))
		}
	}
	return nil
}

// hold pauses the group alone, so that the rest of the cluster is still remediated.
func (c *Cluster) hold(ctx context.Context, g *Group) error {
	for _, o := range g.owners() {
		if err := edit(ctx, c.client, o, func() { annotate(o, clusterv1.PausedAnnotation, v1beta1.UpgradeMark) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) lift(ctx context.Context, g *Group) error {
	for _, o := range g.owners() {
		if err := edit(ctx, c.client, o, func() { unmark(o, clusterv1.PausedAnnotation) }); err != nil {
			return err
		}
	}
	return nil
}

// Next returns the nodes whose turn it is, and pauses their group as well, in case a manifest
// takes the Cluster's pause away. For an abort they are only those that it has to wait for.
func (c *Cluster) Next(ctx context.Context, version string, aborting bool) (*Group, []Node, error) {
	if err := c.Pause(ctx); err != nil {
		return nil, nil, err
	}
	if err := c.CheckStep(version); err != nil {
		return nil, nil, err
	}
	// What was begun is finished before anything else is touched.
	for _, first := range []func(Node) bool{Node.OutOfService, func(n Node) bool { return n.begun(version) }, func(Node) bool { return true }} {
		for _, g := range c.Groups {
			nodes := slices.DeleteFunc(g.Pending(version), func(n Node) bool { return !first(n) })
			if len(nodes) > 0 && (!aborting || g.obstacle(version) != "") {
				return g, nodes, c.hold(ctx, g)
			}
		}
	}
	return nil, nil, nil
}

func names(nodes []Node) string {
	var list []string
	for _, n := range nodes {
		list = append(list, n.Name())
	}
	return some(list, ", ")
}

// some keeps a message about a large cluster short.
func some(items []string, separator string) string {
	const shown = 5
	if more := len(items) - shown; more > 0 {
		items = append(items[:shown:shown], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(items, separator)
}
