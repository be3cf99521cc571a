package pass

import (
	"context"
	"slices"
	"time"
)

// An erasure is a purge whose old files no full vacuum has deleted yet.
type erasure struct {
	DeletedAfter time.Time `json:"deleted_after"` // the start of the purge before
	Purged       time.Time `json:"purged"`
}

func (p *round) erase(ctx context.Context) error {
	m := p.memory
	_, started := m.LastRun[erasureStart]
	if p.policy.Purge.EraseWithin == 0 {
		if started {
			delete(m.LastRun, erasureStart)
			m.Erasures, m.changed = nil, true
		}
		return nil
	}
	if !started {
		m.ran(erasureStart, p.started)
	}
	if !p.wanted(Purge) {
		return nil
	}
	verdict := p.inWindow(p.since(Purge, p.policy.Purge.Every))
	report, err := p.runIf(ctx, verdict, Order{Job: Purge})
	if verdict.Due && complete(report) {
		if p.owner {
			m.Erasures = append(m.Erasures, erasure{p.sinceErasing(Purge), stored(p.table.Clock.Now())})
		}
		m.ran(Purge, p.started)
	}
	return err
}

// sinceErasing is a job's last run, or the start of the promise if that is later.
func (p *round) sinceErasing(job Job) time.Time {
	return latest(p.memory.LastRun[job], p.memory.LastRun[erasureStart])
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// erased strikes off the purges whose files a full vacuum has just deleted.
func (p *round) erased() {
	if retention := p.policy.Vacuum.Retain.Period; retention != nil {
		p.memory.Erasures = slices.DeleteFunc(p.memory.Erasures, func(e erasure) bool { return e.Purged.Add(*retention).Before(p.started) })
	}
}

// noteDeadline stores the deadline, which matters most once the table can no longer be read.
func (p *round) noteDeadline() {
	if deadline := p.erasureDeadline(); p.policy.Mode != "" && !deadline.Equal(p.memory.EraseBy) {
		p.memory.EraseBy, p.memory.changed = deadline, true
	}
}

// erasureDeadline is when purge.erase_within is lost for some row, unless
// further jobs succeed first. It is zero without that key.
func (p *round) erasureDeadline() time.Time {
	within, retention := p.policy.Purge.EraseWithin, p.policy.Vacuum.Retain.Period
	if within == 0 || retention == nil || p.memory.LastRun[erasureStart].IsZero() {
		return time.Time{}
	}
	// A purge must leave its old files the time to expire.
	deadlines := []time.Time{p.sinceErasing(Purge).Add(within - *retention)}
	if p.owner {
		vacuumed := latest(p.memory.LastRun[fullVacuum].Add(-*retention), p.memory.LastRun[erasureStart])
		deadlines = append(deadlines, vacuumed.Add(within))
	}
	for _, e := range p.memory.Erasures {
		deadlines = append(deadlines, e.DeletedAfter.Add(within))
	}
	return slices.MinFunc(deadlines, time.Time.Compare)
}
