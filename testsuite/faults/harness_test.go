//go:build e2e

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/faults/beat"
	"github.com/keelson-project/cluster-api-provider-keelson/workflows"
)

// harness is what the trials share.
type harness struct {
	// cache makes frequent looks cheap. Nothing is concluded from it alone.
	cache  cache.Cache
	worker probedWorker
	// subjects are those that no failure has spoilt.
	subjects []*subject
	// routes has every subject by its host's address, and by the starts of its workflows' IDs.
	routes sync.Map
}

func start(t *testing.T) *harness {
	h := &harness{}
	var err error
	h.cache, err = cache.New(theLab.Config, cache.Options{Scheme: theLab.Management.Scheme()})
	require.NoError(t, err)
	go func() { assert.NoError(t, h.cache.Start(t.Context())) }()
	require.True(t, h.cache.WaitForCacheSync(t.Context()))

	listener, err := net.Listen("tcp", beat.Address)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.answer(t.Context(), conn)
		}
	}()
	return h
}

func (h *harness) answer(ctx context.Context, conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var b beat.Beat
	if json.NewDecoder(conn).Decode(&b) != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		hangUp()
	}()
	from := conn.RemoteAddr().(*net.TCPAddr).IP.String()
	if parts := strings.Split(b.WorkflowID, "/"); len(parts) > 1 {
		from = parts[0] + "/" + parts[1]
	}
	answer := beat.GoOn
	if s, known := h.routes.Load(from); known && b.Step.Workflow != workflows.Inspect.Type {
		answer = s.(*subject).hear(ctx, b)
	}
	_, _ = fmt.Fprintln(conn, answer)
}

// tally sums trials up.
type tally struct{ cases, operations, failed, advised, late, repeated int }

func (t tally) String() string {
	return fmt.Sprintf("%d cases in %d operations; %d followed advice, %d middles came at the end, %d commands repeated",
		t.cases, t.operations, t.advised, t.late, t.repeated)
}

// runAll has every subject take trials of one fault, until none is left.
func (h *harness) runAll(t *testing.T, trials []trial) (sum tally) {
	var mu sync.Mutex
	next := func(s *subject) (chosen trial, found bool) {
		mu.Lock()
		defer mu.Unlock()
		if len(trials) == 0 {
			return chosen, false
		}
		// One that suits the host as it is needs no preparation.
		i := max(0, slices.IndexFunc(trials, func(t trial) bool { return t.needsNode == s.joined }))
		chosen = trials[i]
		trials = slices.Delete(trials, i, i+1)
		return chosen, true
	}
	var group sync.WaitGroup
	round := &round{members: len(h.subjects)}
	for _, s := range slices.Clone(h.subjects) {
		group.Go(func() {
			defer round.leave(t.Context())
			for trial, found := next(s); found; trial, found = next(s) {
				strike := trial.fault.strikeAlone
				if trial.fault.everywhere {
					strike = round.join
				}
				var one tally
				err := s.prepare(t.Context(), trial.operation)
				if err == nil {
					one, err = s.perform(t.Context(), trial, strike)
				}
				mu.Lock()
				sum = tally{sum.cases + len(trial.points), sum.operations + 1, sum.failed, sum.advised + one.advised, sum.late + one.late, sum.repeated + one.repeated}
				if err != nil {
					sum.failed += len(trial.points)
					failures = errors.Join(failures, fmt.Errorf("%s, on %s: %w", trial, s.host.Name, err))
					h.subjects = slices.DeleteFunc(h.subjects, func(other *subject) bool { return other == s })
				}
				mu.Unlock()
				if !assert.NoError(t, err, "%s, on %s\n%s", trial, s.host.Name, s.explain(t.Context(), err)) {
					return
				}
			}
		})
	}
	group.Wait()
	assert.Empty(t, trials, "no host was left for these")
	return sum
}

// round holds a fault that strikes everywhere back, until each subject at work waits at its point.
type round struct {
	mu      sync.Mutex
	members int
	held    []*hold
	ended   []chan error
}

func (r *round) join(ctx context.Context, h *hold) error {
	ended := make(chan error, 1)
	r.mu.Lock()
	r.held, r.ended = append(r.held, h), append(r.ended, ended)
	r.strikeIfFull(ctx)
	r.mu.Unlock()
	return <-ended
}

func (r *round) leave(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members--
	r.strikeIfFull(ctx)
}

func (r *round) strikeIfFull(ctx context.Context) {
	if len(r.held) == 0 || len(r.held) < r.members {
		return
	}
	err := r.held[0].fault.strike(ctx, r.held...)
	for _, ended := range r.ended {
		ended <- err
	}
	r.held, r.ended = nil, nil
}
