package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// WithoutSidecars is for this module's own use, and is no part of its promised interface.
//
// It returns a state whose replays leave out some sidecars of the checkpoint, which hold so
// many live files of so many bytes. The caller vouches that the checkpoint is sound, and that
// no later commit names a file in them. All else that Verify checks is checked here.
func (s *State) WithoutSidecars(ctx context.Context, names []string, files, bytes int64) (*State, error) {
	if len(s.Doubts) > 0 || s.Table.verdicts.foundDamaged(s.CheckpointVersion) {
		return nil, errors.New("the checkpoint is in doubt")
	}
	part := *s
	part.checkpoint = slices.DeleteFunc(slices.Clone(s.checkpoint), func(name string) bool { return slices.Contains(names, name) })
	if len(part.checkpoint)+len(names) != len(s.checkpoint) {
		return nil, fmt.Errorf("version %d was not read from those sidecars", s.Version)
	}
	part.leftOut = totals{Files: files, Bytes: bytes}
	// A summary of the rest must not be taken for one of the whole checkpoint.
	part.stated = nil
	v := verifier{state: &part}
	if err := v.readHint(ctx); err != nil {
		return nil, err
	}
	if err := part.checkNewestChecksum(ctx); err != nil {
		return nil, err
	}
	return &part, nil
}
