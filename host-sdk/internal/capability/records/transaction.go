package records

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/broker/reads"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// While a transaction's function runs, the host logs its reads and keeps its writes in a draft. It holds no lock
// until commit.go checks the one and stores the other.

const (
	maxOpenTransactions = 256
	// typeTagDepth allows for the levels of JSON that keep the types of a result in a step.
	typeTagDepth = 64
)

// transactions are those that one process has open. Their calls take turns.
type transactions struct {
	mu     sync.Mutex
	open   map[int64]*transaction
	lastID int64
}

type transaction struct {
	effectName string
	conflicts  int
	attempt
}

// An attempt is what one run of a transaction's function has done.
type attempt struct {
	log   reads.Log
	draft records.Draft
	pools []database.Area // Those that it has read or written.
	calls int
	bytes int64
}

func (h handlers) transactionHandlers() []broker.Handler {
	inside := func(name string, readOnly bool, serve txHandler) broker.Handler {
		return broker.Handler{Name: name, Serve: withTransaction(serve), ReadOnly: readOnly, InTransaction: true, ExtraDepth: 1}
	}
	return []broker.Handler{
		{Name: "tx_begin", Serve: begin, ReadOnly: true},
		inside("tx_get", true, h.readInside(h.get)),
		inside("tx_query", true, h.readInside(h.query)),
		inside("tx_count", true, h.readInside(h.count)),
		inside("tx_put", false, h.putInside),
		inside("tx_delete", false, h.deleteInside),
		{Name: "tx_end", Serve: h.end, ReadOnly: true, InTransaction: true, Uncounted: true, ExtraDepth: typeTagDepth},
	}
}

// begin answers with a new transaction's id or, if an earlier attempt of the step has committed it, with its result.
func begin(_ context.Context, call *broker.Call) ([]byte, error) {
	name, recorded := call.Reserve("transaction")
	if recorded != nil {
		call.Warn("an earlier attempt of the step has committed its " + name + ", so that gives its result and does not run again")
		return fmt.Appendf(nil, `{"value":%s}`, recorded), nil
	}
	all := broker.StateOf[transactions](call)
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.open) == maxOpenTransactions {
		return nil, plugin.Errorf(plugin.CodeRateLimited,
			"the op has %d transactions open; let some end first, or do the work in one", maxOpenTransactions)
	}
	if all.open == nil {
		all.open = map[int64]*transaction{}
	}
	all.lastID++
	all.open[all.lastID] = &transaction{effectName: name}
	return fmt.Appendf(nil, `{"transaction":%d}`, all.lastID), nil
}

// find returns the transaction that a call names, and its id. The caller holds the lock.
func (all *transactions) find(call *broker.Call) (*transaction, int64, error) {
	if id, _ := call.Args.Integer("transaction"); id != nil && all.open[*id] != nil {
		return all.open[*id], *id, nil
	}
	return nil, 0, errcode.BadRequest("the transaction has ended; use tx only inside its function, and await what that starts")
}

// A txHandler serves a call of tx, on a collection that the app may use.
type txHandler func(ctx context.Context, call *broker.Call, a *attempt, c records.Collection) ([]byte, error)

func withTransaction(serve txHandler) func(context.Context, *broker.Call) ([]byte, error) {
	return func(ctx context.Context, call *broker.Call) ([]byte, error) {
		all := broker.StateOf[transactions](call)
		all.mu.Lock()
		defer all.mu.Unlock()
		t, _, err := all.find(call)
		if err != nil {
			return nil, err
		}
		t.calls++
		collection, err := collectionOf(call)
		if err == nil {
			err = all.charge(t, call)
		}
		if err != nil {
			return nil, err
		}
		if pool := database.Pool(collection.Owner); !slices.Contains(t.pools, pool) {
			t.pools = append(t.pools, pool)
		}
		return serve(ctx, call, &t.attempt, collection)
	}
}

// charge counts the arguments of a call, which the host holds until its transaction ends.
func (all *transactions) charge(t *transaction, call *broker.Call) error {
	total := int64(len(call.Args))
	for _, open := range all.open {
		total += open.bytes
	}
	if limit := call.Settings.Limits.TransactionBytes; total > limit {
		return plugin.Errorf(plugin.CodePayloadTooLarge,
			"the transaction would hold %d bytes and limits.transaction_bytes is %d; split it up", total, limit)
	}
	t.bytes += int64(len(call.Args))
	return nil
}

func (h handlers) readInside(prepare reader) txHandler {
	return func(ctx context.Context, call *broker.Call, a *attempt, c records.Collection) ([]byte, error) {
		read, err := prepare(call, c, &a.draft)
		if err != nil {
			return nil, err
		}
		return h.readAndLog(ctx, call, a, read)
	}
}

func (h handlers) readAndLog(ctx context.Context, call *broker.Call, a *attempt, read reads.Read) ([]byte, error) {
	answer, err := call.Read(ctx, h.db, read)
	if call.Tracker == nil { // A tracker keeps all of a run's reads consistent by itself.
		a.log.Add(read, answer, err)
	}
	return answer, err
}

// seenVersion returns the target of a write and its version. That is a read too, since the write's answer depends on it.
func (h handlers) seenVersion(ctx context.Context, call *broker.Call, a *attempt) (target, int64, error) {
	t, err := targetOf(call)
	if err != nil {
		return t, 0, err
	}
	encode := func(record records.Record) []byte { return strconv.AppendInt(nil, record.Version, 10) }
	answer, err := h.readAndLog(ctx, call, a, readRecord(t.collection, t.id, &a.draft, encode))
	version, _ := strconv.ParseInt(string(answer), 10, 64)
	return t, version, err
}

func (h handlers) putInside(ctx context.Context, call *broker.Call, a *attempt, c records.Collection) ([]byte, error) {
	t, seen, err := h.seenVersion(ctx, call, a)
	if err != nil {
		return nil, err
	}
	version, err := a.draft.Put(c, t.id, seen, call.Args.Value("data"), t.ifVersion, Limits(c, &call.Settings.Limits))
	return fmt.Appendf(nil, `{"version":%d}`, version), err
}

func (h handlers) deleteInside(ctx context.Context, call *broker.Call, a *attempt, c records.Collection) ([]byte, error) {
	t, seen, err := h.seenVersion(ctx, call, a)
	if err != nil {
		return nil, err
	}
	deleted, err := a.draft.Delete(c, t.id, seen, t.ifVersion)
	return fmt.Appendf(nil, `{"deleted":%t}`, deleted), err
}
