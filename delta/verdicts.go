package delta

import "sync"

// verdicts remembers the last checkpoint that was held against the commits,
// since each job of a pass reads the table afresh. It goes by what was read
// from the checkpoint, so it notices one that has changed. Nil remembers nothing.
type verdicts struct {
	mu      sync.Mutex
	version int64
	stated  *statedVersion
	verdict verdict
}

type verdict struct {
	sound, damaged bool

	// depth is how far back a sound checkpoint was held against the commits.
	depth scrutiny
}

func (v *verdicts) of(s *State) verdict {
	if v == nil {
		return verdict{}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.stated == nil || v.version != s.CheckpointVersion {
		return verdict{}
	}
	sameFiles := v.stated.files.Load().digest == s.stated.files.Load().digest
	if !sameFiles || v.stated.differsFrom(&s.stated.definition) != "" {
		return verdict{}
	}
	return v.verdict
}

// foundDamaged goes by the version alone, for a checkpoint that has not been read.
func (v *verdicts) foundDamaged(version int64) bool {
	if v == nil {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.version == version && v.verdict.damaged
}

func (v *verdicts) record(s *State, found verdict) {
	if v == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.version = s.CheckpointVersion
	v.stated = s.stated
	v.verdict = found
}
