package parquet

import "math"

// A verdict serves so many times the entries that it was reached on, which bounds
// the share of the time that trials take. It serves fewer once the pages change in size.
const (
	usesPerVerdict        = 64
	usesPerDoubtedVerdict = 16
	usesPerJudgement      = 8

	// Each trial that confirms the last one doubles those numbers, up to so many times.
	maxConfirmations = 3

	// A page that takes this much more or less for each entry than the first one did is of other data.
	doubtfulChange = 0.25
)

// A Tuner remembers what trials have shown of one column, from chunk to chunk.
// Only one ChunkWriter may use it at a time. Its zero value is ready.
type Tuner struct {
	// The kinds of page compress differently, so each has its own verdict.
	dictionary, indexes, values keptVerdict

	// keepsDictionary is the last judgement, which serves entriesToJudge more entries.
	keepsDictionary bool
	entriesToJudge  int
	confirmations   int

	// distinctShare is that of the first values that were judged.
	distinctShare float64
}

// noteJudgement takes what a trial of so many entries has shown.
func (t *Tuner) noteJudgement(keepsDictionary bool, entries int) {
	t.confirmations = confirmed(t.confirmations, keepsDictionary == t.keepsDictionary)
	t.keepsDictionary = keepsDictionary
	t.entriesToJudge = usesPerJudgement * entries << t.confirmations
}

func confirmed(confirmations int, isSame bool) int {
	if !isSame {
		return 0
	}
	return min(confirmations+1, maxConfirmations)
}

// A keptVerdict is a verdict and what has become of it.
type keptVerdict struct {
	verdict

	// served counts the entries that were written in its form.
	served        int
	confirmations int

	// firstBytesPerEntry is what the first whole page took, or 0.
	firstBytesPerEntry float64
	isDoubted          bool
}

// formFor holds a trial if the last one is too old for a page.
func (k *keptVerdict) formFor(page *Vector, t trial) pageForm {
	uses := usesPerVerdict
	if k.isDoubted {
		uses = usesPerDoubtedVerdict
	}
	isOld := k.sampled == 0 || k.served > 0 && k.served+page.Entries > uses*k.sampled<<k.confirmations
	if isOld {
		k.replace(t.best(page))
	}
	needsDeltas := DeltaEncodings.has(k.form.encoding)
	if needsDeltas && (page.Count() < leastDeltaValues || !t.Deltas.has(k.form.encoding)) {
		return t.untried(page)
	}
	return k.form
}

func (k *keptVerdict) replace(newer verdict) {
	*k = keptVerdict{verdict: newer, confirmations: confirmed(k.confirmations, k.sampled > 0 && newer.form == k.form)}
}

// note takes the size of a page that was written.
func (k *keptVerdict) note(entries, bytes int) {
	k.served += entries
	// A chunk's last page may be small, and then takes more for each entry.
	if entries < k.sampled {
		return
	}
	bytesPerEntry := float64(bytes) / float64(entries)
	if k.firstBytesPerEntry == 0 {
		k.firstBytesPerEntry = bytesPerEntry
	}
	if math.Abs(bytesPerEntry/k.firstBytesPerEntry-1) > doubtfulChange {
		k.isDoubted = true
	}
}
