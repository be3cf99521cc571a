package tablestate

import (
	"time"

	"github.com/maintainer/maintainer/internal/text/units"
)

// A file can join a table long after it was written, as by a restore. So all
// footers are read again after this time, but not while the table gets no new file.
const footersAgainAfter = 7 * units.Day

// A FooterCheck is how far compact.outdated has got, so that a pass opens only new files.
type FooterCheck struct {
	// Settings are what the files were held to.
	Settings string `json:"settings"`

	// Began is when the check last started from the oldest file.
	Began time.Time `json:"began"`

	// NextMillis is the modification time before which every file has the settings.
	NextMillis int64 `json:"next_millis"`
}

// Continued returns the check to go on with, which is a new one if this no longer holds.
func (c FooterCheck) Continued(settings string, newestMillis int64, now time.Time) FooterCheck {
	isOld := now.Sub(c.Began) >= footersAgainAfter && newestMillis >= c.NextMillis
	if c.Settings != settings || isOld {
		return FooterCheck{Settings: settings, Began: StoredTime(now)}
	}
	return c
}

// SetFooterCheck records how far a check has got.
func (s *State) SetFooterCheck(check FooterCheck) {
	if s.Footers.Settings != check.Settings || !s.Footers.Began.Equal(check.Began) || s.Footers.NextMillis != check.NextMillis {
		s.Footers = check
		s.changed = true
	}
}
