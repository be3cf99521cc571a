package policies

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/webhook"
)

func keyTable[T any](known keyList[T], defaults *T) string {
	text := "| Key | Default | Meaning |\n|---|---|---|\n"
	for _, k := range known {
		about := k.about
		if k.choices != nil {
			about += ". One of `" + strings.Join(k.choices, "`, `") + "`"
		}
		text += fmt.Sprintf("| `%s` | %s | %s |\n", k.name, strings.ReplaceAll(k.show(defaults), "*", `\*`), about)
	}
	return text
}

func presetTable() string {
	text := "| Preset | Sets |\n|---|---|\n"
	for _, name := range presetNames {
		var parts []string
		for _, s := range presets()[name] {
			var p Policy
			s.apply(&p)
			k, _ := keys.find(s.key)
			parts = append(parts, fmt.Sprintf("`%s: %s`", s.key, k.show(&p)))
		}
		text += fmt.Sprintf("| `%s` | %s |\n", name, strings.Join(parts, ", "))
	}
	return text
}

func TestTheManualListsEveryKey(t *testing.T) {
	const path = "../docs/policy.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := string(page)
	for name, table := range map[string]string{
		"lake keys": keyTable(lakeKeys, new(Config)), "table keys": keyTable(keys, new(builtIn())), "presets": presetTable(),
		"catalog keys": keyTable(catalogKeys, new(catalog.Config)), "hook keys": keyTable(hookKeys, new(webhook.Hook)),
	} {
		marker := "<!-- " + name + ": UPDATE=1 go test ./policies -->\n"
		place := regexp.MustCompile(regexp.QuoteMeta(marker) + `(\|.*\n)*`)
		if !place.MatchString(want) {
			t.Fatalf("%s lacks %s", path, marker)
		}
		want = place.ReplaceAllLiteralString(want, marker+table)
	}
	if os.Getenv("UPDATE") != "" {
		err = os.WriteFile(path, []byte(want), 0o666)
	} else if want != string(page) {
		t.Errorf("%s is out of date; run `UPDATE=1 go test ./policies`", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}
