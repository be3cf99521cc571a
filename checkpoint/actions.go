package checkpoint

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/text/units"
)

type action struct {
	kind string
	body any
}

// otherActions are those of a state that name no data file.
func otherActions(state *delta.State) []action {
	actions := []action{{"protocol", state.Protocol}, {"metaData", state.Metadata}}
	keptFrom := expiry(state, func() (time.Duration, error) {
		text, _ := state.Metadata.Property("delta.setTransactionRetentionDuration")
		// This fails where the property is not set, and then every transaction stays.
		return units.ParseInterval(text)
	})
	for _, app := range slices.Sorted(maps.Keys(state.Txns)) {
		if txn := state.Txns[app]; txn.LastUpdated == nil || *txn.LastUpdated >= keptFrom {
			actions = append(actions, action{"txn", txn})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state.Domains)) {
		actions = append(actions, action{"domainMetadata", delta.Domain{Domain: name, Configuration: state.Domains[name]}})
	}
	return actions
}

// expiry is the time in milliseconds before which actions are left out. With a
// retention that cannot be read, none is.
func expiry(state *delta.State, retention func() (time.Duration, error)) int64 {
	period, err := retention()
	if err != nil {
		return math.MinInt64
	}
	return state.Table.Clock.Now().Add(-period).UnixMilli()
}
