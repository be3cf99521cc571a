package pass

import (
	"context"
	"errors"
	"time"

	"github.com/maintainer/maintainer/internal/observe/notify"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/policies"
)

var errLeftUntouched = errors.New("the table is to be left untouched")

// Notify tells the policy's hooks whatever is news in a finished pass. It returns at once, and does not keep the report.
func (r *Runner) Notify(registered policies.Table, report *reports.Table) {
	if r.Notifier == nil || registered.Settings.Stated().Mode == policies.Off {
		return
	}
	stateFile := r.stateFile(registered)
	isRefused := report.Status == reports.Refused || report.Status == reports.Invalid
	file := noticeFile{
		runner:     r,
		registered: registered,
		name:       tablestate.NoticeFile(stateFile),
		mayWrite:   r.storesState(registered) && (!isRefused || report.Touched()),
	}
	subject := notify.Subject{ID: registered.ID() + "/" + file.name, File: file}
	r.Notifier.Tell(subject, notify.OfTable(report, stateFile == tablestate.OwnerFile, time.Now()))
}

// A noticeFile keeps in a table what the hooks were told of it.
type noticeFile struct {
	runner     *Runner
	registered policies.Table
	name       string
	mayWrite   bool
}

func (f noticeFile) Read(ctx context.Context) (data []byte, _ error) {
	err := f.with(ctx, func(session *jobrunner.Session) (err error) {
		data, err = session.Table.Store().Read(ctx, f.name, nil)
		return err
	})
	return data, err
}

func (f noticeFile) Write(ctx context.Context, data []byte) error {
	if !f.mayWrite {
		return errLeftUntouched
	}
	return f.with(ctx, func(session *jobrunner.Session) error {
		// The folder of a table that is gone must not come back.
		if err := session.Table.CheckExists(ctx); err != nil {
			return err
		}
		return storekit.WriteFile(ctx, session.Table.Store(), f.name, data)
	})
}

// with returns the work's own error, which a report would turn into text.
func (f noticeFile) with(ctx context.Context, work func(*jobrunner.Session) error) (err error) {
	report := f.runner.With(ctx, f.registered, func(session *jobrunner.Session) error {
		err = work(session)
		return nil
	})
	if report.Status != reports.Skipped {
		return errors.New(report.Error)
	}
	return err
}
