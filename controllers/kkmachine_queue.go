package controllers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

const (
	// shortQueue is woken at once. A longer one waits wakeSpacing for each machine, and takes the changes of that time together.
	shortQueue  = 20
	wakeSpacing = 10 * time.Millisecond
)

type requestQueue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// wakeWaiting wakes the machines that have no host, and would take one from the supplies that the changed object bears on.
func (r *machineReconciler) wakeWaiting(supplies func(client.Object) []string) handler.EventHandler {
	var due sync.Map
	wake := func(ctx context.Context, changed client.Object, queue requestQueue) {
		for _, key := range supplies(changed) {
			supply := types.NamespacedName{Namespace: changed.GetNamespace(), Name: key}
			if _, found := due.Load(supply); found {
				continue
			}
			// A machine that comes after the list must read the supply afresh.
			r.readings.end(supply)
			machines := r.waiting(ctx, supply)
			if len(machines) <= shortQueue {
				addAll(queue, machines)
				continue
			}
			due.Store(supply, true)
			time.AfterFunc(time.Duration(len(machines))*wakeSpacing, func() {
				due.Delete(supply)
				r.readings.end(supply)
				addAll(queue, r.waiting(context.WithoutCancel(ctx), supply))
			})
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue requestQueue) { wake(ctx, e.Object, queue) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue requestQueue) { wake(ctx, e.Object, queue) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue requestQueue) {
			wake(ctx, e.ObjectOld, queue)
			wake(ctx, e.ObjectNew, queue)
		},
	}
}

func (r *machineReconciler) waiting(ctx context.Context, supply types.NamespacedName) []ctrl.Request {
	return r.requests(ctx, &v1beta1.KKMachineList{}, client.InNamespace(supply.Namespace), client.MatchingFields{waitingIndex: supply.Name})
}

func addAll(queue requestQueue, requests []ctrl.Request) {
	for _, request := range requests {
		queue.Add(request)
	}
}

func supplyOf(m *v1beta1.KKMachine) types.NamespacedName {
	return types.NamespacedName{Namespace: m.Namespace, Name: supplyKey(m)}
}

// pickFor chooses the machine's host, or says why there is none. In a large supply it goes by another
// machine's reading, as long as that has a host to take or an inspection to wait for.
func (r *machineReconciler) pickFor(ctx context.Context, s machineScope, k *v1beta1.KKCluster) (supply, *offer, verdict, error) {
	round := r.readings.round(supplyOf(s.KKMachine))
	wish := fmt.Sprint([]string{s.cluster.Name, s.machine.Spec.Version, orZero(s.machinePool).Name}, wishOf(s), domainsOf(s))
	if read, found := round.Load(wish); found {
		if chosen, v, _ := r.picks.pick(read.(supply)); chosen != nil || v.message == awaitingInspection {
			return read.(supply), chosen, v, nil
		}
	}
	from, v, err := r.supplyFor(ctx, s, k)
	if err != nil || !v.ok {
		return from, nil, v, err
	}
	chosen, v, err := r.picks.pick(from)
	// Among several domains, each claim changes the order of the offers.
	if len(from.offers) > shortQueue && (len(domainsOf(s)) < 2 || v.message == awaitingInspection) {
		round.Store(wish, from)
	}
	return from, chosen, v, err
}

// readingLife is how much earlier a machine may seem to have asked than it did.
const readingLife = time.Second

// readings spares a long queue the look at every host for each of its machines. An old one is as safe as a lagging cache.
type readings struct{ rounds sync.Map }

// round has the supply as it was read for each wish, since it last woke its machines.
func (r *readings) round(supply types.NamespacedName) *sync.Map {
	round, known := r.rounds.LoadOrStore(supply, &sync.Map{})
	if !known {
		time.AfterFunc(readingLife, func() { r.rounds.CompareAndDelete(supply, round) })
	}
	return round.(*sync.Map)
}

func (r *readings) end(supply types.NamespacedName) {
	if r.rounds.Delete(supply); supply.Name == anySupply {
		r.rounds.Clear()
	}
}

// pickLife outlasts the cache's lag.
const pickLife = time.Minute

// picks keeps machines that choose at once from all racing for the first free host. Claims are safe without it.
type picks struct {
	mu sync.Mutex
	// picked has the hosts that are being claimed, at the versions that were seen free.
	picked map[hostVersion]bool
}

type hostVersion struct {
	uid     types.UID
	version string
}

func versionOf(host *v1beta1.MachineInventory) hostVersion {
	return hostVersion{host.UID, host.ResourceVersion}
}

// pick chooses among the offers that no other machine has picked. It gives errStale if only such a one could have served.
func (p *picks) pick(from supply) (*offer, verdict, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := len(from.offers)
	from.offers = slices.DeleteFunc(slices.Clone(from.offers), func(o offer) bool { return o.free() && p.picked[versionOf(o.host)] })
	chosen, v := choose(from)
	switch {
	case chosen != nil:
		if p.picked == nil {
			p.picked = map[hostVersion]bool{}
		}
		p.picked[versionOf(chosen.host)] = true
	case len(from.offers) < all && v.message != awaitingInspection:
		return nil, v, errStale
	}
	return chosen, v, nil
}

// end lets others pick the host again: at once, or after a claim, once the cache no longer shows it free.
func (p *picks) end(host *v1beta1.MachineInventory, claimed bool) {
	version := versionOf(host)
	forget := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.picked, version)
	}
	if claimed {
		time.AfterFunc(pickLife, forget)
	} else {
		forget()
	}
}
