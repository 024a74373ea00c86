package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson-project/cluster-api-provider-keelson/internal/artifact"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/download"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/host"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/site"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/upgrade"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/workload"
)

const (
	checksAtOnce = 16
	// checkLimit ends a check of something that has stopped answering.
	checkLimit = 3 * time.Minute
)

// check is one line of a plan. One that could not be made has not passed.
type check struct {
	Name    string `json:"name"`
	Passed  bool   `json:"passed"`
	Message string `json:"message,omitempty"`
}

// trial is a check that is yet to be made.
type trial struct {
	name string
	make func(context.Context) error
}

// checker makes the checks that the upgrade begins with, from this machine.
type checker struct {
	subject subject
	survey  *upgrade.Cluster
	version string
	nodes   []pendingNode
	access  *access

	// blockers is written by one trial, and read when all have ended.
	blockers []upgrade.Blocker
}

func (c *checker) run(ctx context.Context) ([]check, []upgrade.Blocker) {
	trials := []trial{
		{"the request would be accepted", c.checkRequest},
		{"the version step is allowed", func(context.Context) error { return cmp.Or(c.survey.CheckAnyNode(), c.survey.CheckStep(c.version)) }},
	}
	if len(c.nodes) == 0 {
		return c.tryAll(ctx, trials), []upgrade.Blocker{}
	}
	if c.survey.Spec.Topology.IsDefined() {
		trials = append(trials, trial{"Cluster API would take the version for the topology", c.checkTopology})
	}
	sums := c.probes(ctx)
	checks := c.tryAll(ctx, slices.Concat(trials, c.clusterTrials(ctx), downloadTrials(sums), c.hostTrials(sums)))
	return checks, c.blockers
}

func (c *checker) tryAll(ctx context.Context, trials []trial) []check {
	type outcome struct {
		trial
		err error
	}
	outcomes := make([]outcome, len(trials))
	for i, t := range trials {
		outcomes[i].trial = t
	}
	eachAtOnce(checksAtOnce, outcomes, func(o *outcome) {
		ctx, cancel := context.WithTimeout(ctx, checkLimit)
		defer cancel()
		o.err = o.make(ctx)
	})

	// Only now does the redactor know every host's secrets.
	checks := make([]check, len(trials))
	for i, o := range outcomes {
		checks[i] = check{Name: oneLine(o.name), Passed: o.err == nil}
		if o.err != nil {
			checks[i].Message = c.access.describe(o.err)
		}
	}
	return checks
}

// checkRequest has admission judge the request in a dry run, which stores nothing.
func (c *checker) checkRequest(ctx context.Context) error {
	return retry.RetryOnConflict(onConflict, func() error {
		k, err := c.subject.read(ctx)
		if err != nil {
			return err
		}
		return c.subject.edit(ctx, k, func() { k.RequestUpgrade(c.version) }, client.DryRunAll)
	})
}

// checkTopology is a dry run too. It reads afresh, since a Cluster's status changes often.
func (c *checker) checkTopology(ctx context.Context) error {
	return retry.RetryOnConflict(onConflict, func() error {
		survey, err := c.subject.survey(ctx)
		if err != nil {
			return err
		}
		return survey.CheckTopology(ctx, c.version)
	})
}

func (c *checker) clusterTrials(ctx context.Context) []trial {
	w, unreachable := workload.Connect(ctx, c.subject.client, c.subject.cluster)
	inCluster := func(name string, check func(context.Context) error) trial {
		if unreachable != nil {
			check = func(context.Context) error { return unreachable }
		}
		return trial{name, check}
	}
	controlPlane := inCluster("the API server has the version", func(ctx context.Context) error { return upgrade.CheckServerVersion(ctx, w, c.version) })
	if planes := c.survey.ControlPlanes().Nodes; len(planes) > 0 {
		controlPlane = trial{"etcd is healthy, asked on host " + planes[0].Name(), func(ctx context.Context) error {
			return c.onHost(ctx, planes[0], func(h host.Host) error { return h.CheckEtcd(ctx) })
		}}
	}
	return []trial{
		inCluster("the Nodes and the control plane are Ready", func(ctx context.Context) error { return c.survey.CheckHealth(ctx, w) }),
		controlPlane,
		inCluster("the disruption budgets can be read", func(ctx context.Context) error { return c.findBlockers(ctx, w) }),
	}
}

func (c *checker) findBlockers(ctx context.Context, w *workload.Cluster) error {
	drained := slices.DeleteFunc(c.survey.Pending(c.version), func(n upgrade.Node) bool { return !n.Machine.Status.NodeRef.IsDefined() })
	blockers, err := c.survey.Blockers(ctx, w, drained)
	if err == nil {
		c.blockers = append([]upgrade.Blocker{}, blockers...)
	}
	return err
}

// probes give each distinct file's checksum. Each asks its server once, when first called.
type probes map[download.Source]func() (string, error)

func (c *checker) probes(ctx context.Context) probes {
	all := probes{}
	access := sync.OnceValues(func() (site.Access, error) {
		k, err := c.subject.read(ctx)
		if err != nil {
			return site.Access{}, err
		}
		return site.Site{Cluster: k, Reader: c.subject.client, Redactor: c.access.redactor}.Downloads(ctx)
	})
	for _, n := range c.nodes {
		for _, source := range n.release.Sources {
			all[source] = sync.OnceValues(func() (string, error) {
				ctx, cancel := context.WithTimeout(ctx, checkLimit)
				defer cancel()
				way, err := access()
				if err != nil {
					return "", err
				}
				return download.Probe(ctx, way.Apply(source))
			})
		}
	}
	return all
}

func downloadTrials(sums probes) (trials []trial) {
	for _, source := range slices.SortedFunc(maps.Keys(sums), func(a, b download.Source) int { return cmp.Compare(a.Name, b.Name) }) {
		trials = append(trials, trial{source.Name + " can be downloaded", func(context.Context) error {
			_, err := sums[source]()
			return err
		}})
	}
	return trials
}

func (c *checker) hostTrials(sums probes) (trials []trial) {
	for _, n := range c.nodes {
		if n.err != nil {
			trials = append(trials, trial{fmt.Sprintf("host %s has a release to go to", n.Name()), func(context.Context) error { return n.err }})
		}
		trials = append(trials, trial{fmt.Sprintf("host %s answers and has disk", n.Name()), func(ctx context.Context) error {
			// The checksums tell the host whether it has the release, and so needs less room. Without one it counts on having none.
			release := host.Release{Version: c.version, Files: map[artifact.ID]download.File{}}
			for id, source := range n.release.Sources {
				sum, _ := sums[source]()
				release.Files[id] = download.File{SHA256: sum}
			}
			return c.onHost(ctx, n.Node, func(h host.Host) error {
				_, err := h.CheckUpgrade(ctx, release)
				return err
			})
		}})
	}
	return trials
}

func (c *checker) onHost(ctx context.Context, n upgrade.Node, check func(host.Host) error) error {
	if n.Host == nil {
		return notJoined(n)
	}
	return c.access.onKnownHost(ctx, n.Host, n.Claim().Token, check)
}
