package checkpoint

import "testing"

// LimitSidecars makes a few files fill a sidecar, until the test ends.
func LimitSidecars(t *testing.T, actions int64) { set(t, &sidecarActions, actions) }

// EstimateAlways makes every dry run go by a sample of so many files, until the test ends.
func EstimateAlways(t *testing.T, sample int64) {
	set(t, &estimateFromBytes, 0)
	set(t, &sampleFiles, sample)
}

func set(t *testing.T, variable *int64, value int64) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}
