package policies

import (
	"fmt"
	"slices"
	"testing"

	"github.com/maintainer/maintainer/internal/testutil/promise"
	"github.com/maintainer/maintainer/internal/webhook"
)

func keyLines[T any](where string, known keyList[T], defaults *T) (lines []string) {
	for _, k := range known {
		lines = append(lines, fmt.Sprintf("%s: %s, by default %s", where, k.name, k.show(defaults)))
		for _, choice := range k.choices {
			lines = append(lines, fmt.Sprintf("%s: %s takes %s", where, k.name, choice))
		}
	}
	return lines
}

func TestKeysArePromised(t *testing.T) {
	defaults := new(builtIn())
	promise.Keep(t, "policy", slices.Concat(
		keyLines("lake", lakeKeys, new(Config)), keyLines("table", keys, defaults), keyLines("store", storeKeys, defaults),
		keyLines("hook", hookKeys, new(webhook.Hook))))
}
