package tablestate

import (
	"time"

	"github.com/maintainer/maintainer/internal/text/units"
)

// A file can come into reach long after it was written, as by a restore or a moving
// compact.where. A finished check begins again a day after such a file is seen. One may
// hide behind a file that has left, so it does so each week too, unless the table is at rest.
const (
	againAfterLateFile = units.Day
	againAfterNewFile  = 7 * units.Day
)

// A FooterCheck is how far compact.outdated has got, so that a pass opens only new files.
type FooterCheck struct {
	// Settings are what the files were held to.
	Settings string `json:"settings"`

	// Began is when the check last started from the oldest file.
	Began time.Time `json:"began"`

	// NextMillis is the modification time to go on from, and Passed counts the files before it.
	NextMillis int64 `json:"next_millis"`
	Passed     int   `json:"passed"`

	// HasFinished means that it has once read on to the newest file.
	HasFinished bool `json:"finished,omitzero"`

	// HasLateFile means that a file has come whose time is before NextMillis.
	HasLateFile bool `json:"late_file,omitzero"`
}

// Continued returns the check to go on with, which is a new one if this no longer
// holds. It is told how many files are now before NextMillis, and how many are not.
func (c FooterCheck) Continued(settings string, before, others int, now time.Time) FooterCheck {
	c.HasLateFile = c.HasLateFile || before > c.Passed
	c.Passed = before
	age := now.Sub(c.Began)
	isOld := c.HasLateFile && age >= againAfterLateFile || others > 0 && age >= againAfterNewFile
	if c.Settings != settings || c.HasFinished && isOld {
		return FooterCheck{Settings: settings, Began: StoredTime(now)}
	}
	return c
}

// SetFooterCheck records how far a check has got.
func (s *State) SetFooterCheck(check FooterCheck) {
	if s.Footers != check {
		s.Footers = check
		s.changed = true
	}
}
