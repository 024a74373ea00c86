//go:build e2e

// Package faults injects faults into every step of every operation, and checks that nothing is lost. docs/reliability.md has the method.
package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/faults/beat"
	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/internal/figures"
	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/internal/suite"
	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/lab"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the middles and the sample")
	hosts    = flag.Int("hosts", 8, "how many fast hosts work at once")
	sample   = flag.Int("sample", 0, "run only so many operations for each fault")
	pack     = flag.Int("pack", 3, "how many cases one operation bears, each in another step")
	genuine  = flag.Bool("real", false, "inject each fault once, into a real kubeadm")
	patience = flag.Duration("patience", 5*time.Minute, "how long an operation may take to go on")
	results  = flag.String("results", os.DevNull, "the file for the table as JSON")

	theLab suite.Lab
	// failures are repeated at the very end, which is all that is seen of a long log.
	failures error
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *genuine {
		*hosts = 2
	}
	suite.Main(lab.Options{Hosts: *hosts, NoInPlaceHooks: true, NoWorker: true, MemoryDisks: true},
		func(ctx context.Context, l *lab.Lab) error {
			return lab.Supplier(l.Root, os.Stderr).MachinePackages(ctx, "iptables")
		},
		func(inside suite.Lab) int {
			theLab = inside
			exitCode := m.Run()
			if failures != nil {
				fmt.Println(failures)
			}
			return exitCode
		})
}

func TestFaults(t *testing.T) {
	h := start(t)
	h.startWorker(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	var found map[*operation][]point
	if *genuine {
		h.subjects = []*subject{h.realSubject(t)}
	} else {
		h.addFastSubjects(t)
		found = h.discover(t, random)
	}

	var table figures.Table
	for _, f := range faults {
		trials := f.plan(found, random)
		if *genuine {
			kind := []beat.Kind{beat.Begun, beat.Ending}[random.IntN(2)]
			trials = []trial{{bootstrap, f, []point{{kind: kind, command: join}}}}
		}
		t.Run(f.name, func(t *testing.T) {
			sum := h.runAll(t, trials)
			t.Log(sum)
			table.Add(f.name+": failed cases", float64(sum.failed), 0, "%s", sum)
		})
	}
	if !*genuine {
		t.Run("a lagging cache undoes no upgrade", h.lagBehind)
	}
	t.Run("nothing is left running", h.awaitRest)
	require.NoError(t, table.Write(os.Stdout, *results))

	if !*genuine {
		t.Run("the harness can fail", h.sabotage)
	}
}

// sabotage switches a safeguard off in the worker, and expects to be told. It spoils a host each time.
func (h *harness) sabotage(t *testing.T) {
	for _, c := range []struct {
		name, file, fault, want string
		edits                   []edit
		at                      point
	}{{
		name: "without the journal", file: "internal/host/scripts/data-state.sh",
		edits: []edit{{"pid=$(running_pid)\nif", `((patience > 0)) || rm -rf "$run"` + "\npid=$(running_pid)\nif"}},
		fault: "SSH reset", at: point{kind: beat.Begun, command: join}, want: "before ran again after it had succeeded",
	}, {
		name: "without the claim check", file: "activities/claim.go",
		edits: []edit{{"c.claim.Token != ref.Token", "false"}, {"if !slices.Contains(stages", "if false && !slices.Contains(stages"}},
		fault: "stale workflow", at: point{kind: beat.Begun, command: "after"}, want: "a joined node was reset",
	}} {
		t.Run(c.name, func(t *testing.T) {
			require.NotEmpty(t, h.subjects)
			s := h.subjects[0]
			h.subjects = h.subjects[1:]
			h.startWorker(t, "-overlay", overlay(t, c.file, c.edits))
			require.NoError(t, s.prepare(t.Context(), bootstrap))
			f := faults[slices.IndexFunc(faults, func(f *fault) bool { return f.name == c.fault })]
			_, err := s.perform(t.Context(), trial{bootstrap, f, []point{c.at}}, f.strikeAlone)
			assert.ErrorContains(t, err, c.want)
			fmt.Printf("%s: %v\n", c.name, err)
		})
	}
}
