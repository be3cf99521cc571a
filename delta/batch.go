package delta

import "github.com/maintainer/maintainer/internal/hashed"

// partActions is how many file actions go through a replay together. Their
// keys are looked up at once, so that the misses of the processor's cache overlap.
const partActions = 64

// A batch is some file actions in the order of a replay. It is valid only during a visit.
type batch struct {
	actions []FileAction
	keys    []fileKey
}

// A keySet holds logical files.
type keySet = hashed.Map[fileKey, struct{}]

// findKeys makes a batch of actions, with the memory of an earlier one's keys.
func findKeys(actions []FileAction, keys []fileKey) batch {
	keys = keys[:0]
	for i := range actions {
		keys = append(keys, keyOf(actions[i].Path, actions[i].DeletionVector))
	}
	return batch{actions: actions, keys: keys}
}

func (b batch) inParts(visit func(batch) error) error {
	for from := 0; from < len(b.actions); from += partActions {
		to := min(from+partActions, len(b.actions))
		if err := visit(batch{actions: b.actions[from:to], keys: b.keys[from:to]}); err != nil {
			return err
		}
	}
	return nil
}

func (b batch) each(visit func(*FileAction, fileKey) error) error {
	for i := range b.actions {
		if err := visit(&b.actions[i], b.keys[i]); err != nil {
			return err
		}
	}
	return nil
}

// oneByOne visits the actions of batches.
func oneByOne(visit func(*FileAction) error) func(batch) error {
	return func(b batch) error {
		return b.each(func(a *FileAction, _ fileKey) error { return visit(a) })
	}
}
