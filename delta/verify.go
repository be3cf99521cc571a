package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
)

// Verify reads no more of the commits before a checkpoint than this, unless it has cause for doubt.
const (
	recentCommits = 100
	recentBytes   = 32 << 20
)

// scrutiny is how far back a state has been held against the commits.
type scrutiny int

const (
	unverified scrutiny = iota
	againstRecentCommits
	againstAllCommits
)

// ErrLogInDoubt marks a log whose checkpoint and commits disagree, where nothing shows which is right.
var ErrLogInDoubt = errors.New("the log contradicts itself")

// A Doubt is something that is wrong with a checkpoint.
type Doubt struct {
	// Checkpoint is the name of its first file, under the table's root.
	Checkpoint string
	Reason     string

	// PassedOver means that the state was read from the commits instead.
	// Otherwise the commits are gone, and the state may lack live files.
	PassedOver bool
}

func (d Doubt) String() string {
	if d.PassedOver {
		return fmt.Sprintf("the checkpoint %s is damaged, so the commits were read instead: %s", d.Checkpoint, d.Reason)
	}
	return fmt.Sprintf("the checkpoint %s may lack files, and the commits that would tell are gone: %s", d.Checkpoint, d.Reason)
}

func unreadable(checkpoint string, err error) Doubt {
	return Doubt{Checkpoint: checkpoint, Reason: logdir.Reason(checkpoint, err), PassedOver: true}
}

func withoutCommits(damage error) error {
	return fmt.Errorf("%w; the commits that could stand in for this checkpoint are gone, so put it back from a backup", damage)
}

// Verify holds the state against _last_checkpoint, the newest checksum file,
// and the commits that led up to its checkpoint. Call it before changing
// anything. It returns the state to go by: the same version, read from the
// commits if the checkpoint is damaged. That state's Doubts say what was found.
func (s *State) Verify(ctx context.Context) (*State, error) {
	return s.verify(ctx, againstRecentCommits)
}

// VerifyFromStart is Verify by every commit that the log still has. It also
// finds damage that a checkpoint took over from a much earlier one.
func (s *State) VerifyFromStart(ctx context.Context) (*State, error) {
	return s.verify(ctx, againstAllCommits)
}

func (s *State) verify(ctx context.Context, depth scrutiny) (*State, error) {
	if s.verified >= depth {
		return s, nil
	}
	if s.stated == nil {
		fresh, err := s.Table.StateAt(ctx, s.Version)
		if err != nil {
			return nil, err
		}
		s = fresh
	}
	v := verifier{state: s, depth: depth, oneSided: map[string]bool{}}
	if err := v.readHint(ctx); err != nil {
		return nil, err
	}
	sound, doubt, err := v.run(ctx)
	if err != nil {
		return nil, err
	}
	result := *sound
	result.verified = depth
	result.oneSided = v.oneSided
	maps.Copy(result.oneSided, sound.oneSided)
	result.Doubts = slices.Clip(s.Doubts)
	if doubt.Reason != "" && !slices.Contains(result.Doubts, doubt) {
		result.Doubts = append(result.Doubts, doubt)
	}
	return &result, nil
}

// A verifier decides whether a state's checkpoint can be trusted.
type verifier struct {
	state   *State
	depth   scrutiny
	hint    logdir.Hint
	listing logdir.Listing

	// oneSided is as a State's, for the commits that witnesses have read. Disputed then need not read them again.
	oneSided map[string]bool
}

// readHint fails where the hint names a version that the log does not reach.
func (v *verifier) readHint(ctx context.Context) error {
	store := v.state.Table.Store
	v.hint, _ = logdir.ReadHint(ctx, store)
	if v.hint.Version <= v.state.Version {
		return nil
	}
	listing, err := logdir.List(ctx, store, v.hint.Version)
	if err != nil {
		return err
	}
	return listing.CheckReaches(v.hint)
}

// run returns the state to go by, and a doubt that has no Reason where all is well.
func (v *verifier) run(ctx context.Context) (*State, Doubt, error) {
	s := v.state
	if s.CheckpointVersion < 0 {
		if s.checksummed == s.Version {
			// Every replay checks the checksum of the state's own version.
			return s, Doubt{}, nil
		}
		return s, Doubt{}, s.checkNewestChecksum(ctx)
	}
	err := v.readCheckpoint(ctx)
	if isDamage(err) {
		return v.replaceCheckpoint(ctx, err)
	}
	if err != nil {
		return nil, Doubt{}, err
	}
	err = s.checkNewestChecksum(ctx)
	if errors.Is(err, errChecksum) {
		return v.replaceCheckpoint(ctx, err)
	}
	if err != nil {
		return nil, Doubt{}, err
	}
	return v.compareWithCommits(ctx)
}

// readCheckpoint reads all of it, unless a replay has.
func (v *verifier) readCheckpoint(ctx context.Context) error {
	s := v.state
	ignore := func(*FileAction) error { return nil }
	if s.stated.files.Load() == nil {
		if err := s.eachInCheckpoint(ctx, Details, new(keySet), ignore); !errors.Is(err, errRepeats) {
			return err
		}
	}
	if len(s.stated.files.Load().repeated) == 0 {
		return nil
	}
	// This second reading fails where the repeats contradict each other.
	return s.eachInCheckpoint(ctx, 0, new(keySet), ignore)
}

// replaceCheckpoint goes by the commits, for a checkpoint that cannot be used.
func (v *verifier) replaceCheckpoint(ctx context.Context, damage error) (*State, Doubt, error) {
	witness, err := v.findWitness(ctx, againstAllCommits)
	if err != nil {
		return nil, Doubt{}, err
	}
	if witness == nil {
		return nil, Doubt{}, v.explainWithoutCommits(ctx, damage)
	}
	sound, err := witness.stateAt(ctx, v.state.Version)
	if err != nil {
		return nil, Doubt{}, err
	}
	doubt := unreadable(v.state.checkpoint[0], damage)
	if errors.Is(damage, errChecksum) {
		doubt.Reason = "the commits agree with " + logdir.ChecksumName(v.state.checksummed) + ", and the checkpoint does not"
	}
	return sound, doubt, sound.checkNewestChecksum(ctx)
}

// explainWithoutCommits is the error for a checkpoint that can be neither used nor replaced.
func (v *verifier) explainWithoutCommits(ctx context.Context, damage error) error {
	if errors.Is(damage, errChecksum) {
		return damage
	}
	if !errors.Is(damage, fs.ErrNotExist) {
		return withoutCommits(damage)
	}
	// A sidecar is missing, which is no damage if a rival's clean-up has taken it.
	cleaned, err := v.state.checkpointWasCleanedAway(ctx)
	if err != nil {
		return err
	}
	if cleaned {
		return fmt.Errorf("%w, so try again: %w", ErrStale, logdir.FileError{Name: v.state.checkpoint[0], Err: fs.ErrNotExist})
	}
	return withoutCommits(damage)
}

// checkpointWasCleanedAway reports whether the log now starts at a later
// checkpoint than the state's. A clean-up deletes the commits before any sidecar.
func (s *State) checkpointWasCleanedAway(ctx context.Context) (bool, error) {
	listing, err := logdir.List(ctx, s.Table.Store, s.CheckpointVersion)
	if err != nil {
		return false, err
	}
	newest, err := listing.Checkpoint(logdir.Latest)
	hasLaterCheckpoint := len(newest) > 0 && newest[0].Version > s.CheckpointVersion
	return hasLaterCheckpoint && len(listing.Commits(s.CheckpointVersion)) == 0, err
}

// compareWithCommits holds a readable checkpoint against the commits that led up to it.
func (v *verifier) compareWithCommits(ctx context.Context) (*State, Doubt, error) {
	s := v.state
	suspicion := v.suspicion()
	known := s.Table.verdicts.of(s)
	if known.sound && known.depth >= v.depth {
		return s, Doubt{}, nil
	}
	if v.depth == againstRecentCommits && suspicion == "" && !known.damaged {
		witness, err := v.findWitness(ctx, againstRecentCommits)
		if err != nil || witness == nil {
			return s, Doubt{}, err
		}
		if witness.agreesWith(s.stated) {
			s.Table.verdicts.record(s, verdict{sound: true, depth: v.depth})
			return s, Doubt{}, nil
		}
	}
	// The checkpoint that recent commits build on may be the damaged one, so the oldest start decides.
	witness, err := v.findWitness(ctx, againstAllCommits)
	if err != nil || witness == nil {
		return s, Doubt{Checkpoint: s.checkpoint[0], Reason: suspicion}, err
	}
	if witness.agreesWith(s.stated) {
		s.Table.verdicts.record(s, verdict{sound: true, depth: againstAllCommits})
		return s, Doubt{}, nil
	}
	sound, reason, err := v.judge(ctx, witness)
	if err == nil && reason != "" {
		s.Table.verdicts.record(s, verdict{damaged: true})
	}
	return sound, Doubt{Checkpoint: s.checkpoint[0], Reason: reason, PassedOver: true}, err
}

// suspicion says what speaks against a checkpoint that can be read, or is "".
func (v *verifier) suspicion() string {
	stated := v.state.stated
	found := stated.files.Load()
	actions := stated.otherActions + found.files + found.tombstones
	switch {
	case len(found.repeated) > 0:
		return errRepeats.Error()
	case v.hint.Version != v.state.CheckpointVersion:
		return ""
	case v.hint.NumOfAddFiles > found.files:
		return fmt.Sprintf("it has %d live files, and %s counts %d", found.files, logdir.LastCheckpoint, v.hint.NumOfAddFiles)
	case v.hint.Size > actions:
		return fmt.Sprintf("it has %d actions, and %s counts %d", actions, logdir.LastCheckpoint, v.hint.Size)
	default:
		return ""
	}
}
