package policies

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/maintainer/maintainer/internal/units"
)

// maxEntries bounds the work that aliases can multiply.
const maxEntries = 1_000_000

// loader walks a document, and collects every fault.
type loader struct {
	path    string
	config  *Config
	faults  []error
	entries int
	lines   map[string]int // where each table's name and location were first given
}

func (l *loader) fault(at *yaml.Node, err error) {
	if len(l.faults) < 100 {
		l.faults = append(l.faults, fmt.Errorf("%s line %d: %w", l.path, at.Line, err))
	}
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// pairs visits a mapping. The keys that `<<` merges in come first, so its own win.
func (l *loader) pairs(mapping *yaml.Node, what string, visit func(key, value *yaml.Node)) {
	l.pairsAt(resolved(mapping), what, 0, visit)
}

func (l *loader) pairsAt(mapping *yaml.Node, what string, depth int, visit func(key, value *yaml.Node)) {
	if mapping.Kind != yaml.MappingNode {
		if !isNull(mapping) {
			l.fault(mapping, fmt.Errorf("%s must hold keys and values", what))
		}
		return
	}
	if l.entries += 1 + len(mapping.Content); l.entries > maxEntries || depth > 20 {
		if len(l.faults) == 0 {
			l.fault(mapping, errors.New("its aliases expand too far"))
		}
		l.entries = maxEntries
		return
	}
	var own [][]*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].ShortTag() != "!!merge" {
			own = append(own, pair)
			continue
		}
		merged := []*yaml.Node{pair[1]}
		if list := resolved(pair[1]); list.Kind == yaml.SequenceNode {
			merged = list.Content
		}
		for _, other := range slices.Backward(merged) {
			l.pairsAt(resolved(other), what, depth+1, visit)
		}
	}
	lines := map[string]int{}
	for _, pair := range own {
		if line, repeated := lines[pair[0].Value]; repeated {
			l.fault(pair[0], fmt.Errorf("the key %q was already given on line %d", pair[0].Value, line))
		}
		lines[pair[0].Value] = pair[0].Line
		visit(pair[0], resolved(pair[1]))
	}
}

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// text returns a single value, with ${VAR} expanded.
func (l *loader) text(name string, value *yaml.Node) (string, bool) {
	switch {
	case isNull(value):
		l.fault(value, fmt.Errorf("%s has no value; give one, or remove the key", name))
		return "", false
	case value.Kind != yaml.ScalarNode:
		l.fault(value, fmt.Errorf("%s takes a single value", name))
		return "", false
	}
	ok := true
	text := variable.ReplaceAllStringFunc(value.Value, func(reference string) string {
		text, set := os.LookupEnv(reference[2 : len(reference)-1])
		if !set {
			ok = false
			l.fault(value, fmt.Errorf("%s: the environment variable in %s is not set", name, reference))
		}
		return text
	})
	return strings.TrimSpace(text), ok
}

func (l *loader) top(root *yaml.Node) {
	l.lines = map[string]int{}
	l.pairs(root, "the file", func(key, value *yaml.Node) {
		switch key.Value {
		case "version":
			if text, ok := l.text("version", value); ok && text != "1" {
				l.fault(value, fmt.Errorf("version %s of the policy format is unknown; write `version: 1`", text))
			}
		case "limits":
			l.pairs(value, "limits", l.limit)
		case "defaults":
			l.pairs(value, "defaults", func(key, value *yaml.Node) { l.setting(&l.config.defaults, "", key, value) })
		case "stores":
			l.items(value, "stores", "prefix", l.store)
		case "tables":
			l.items(value, "tables", "path", l.table)
		default:
			if _, known := keys[key.Value]; known || isSection(key.Value) {
				l.fault(key, fmt.Errorf("the key %q belongs under `defaults` or in a table's entry; indent it", key.Value))
			} else {
				l.fault(key, unknownAmong(key.Value, key.Value, []string{"version", "limits", "stores", "defaults", "tables"}))
			}
		}
	})
}

func (l *loader) items(list *yaml.Node, name, firstKey string, visit func(*yaml.Node)) {
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		l.fault(list, fmt.Errorf("%s must be a list; begin each entry with `- %s:`", name, firstKey))
		return
	}
	for _, entry := range list.Content {
		visit(resolved(entry))
	}
}

func (l *loader) limit(key, value *yaml.Node) {
	name := "limits." + key.Value
	if key.Value != "memory" && key.Value != "spill_dir" {
		l.fault(key, unknownAmong(name, key.Value, []string{"memory", "spill_dir"}))
		return
	}
	var err error
	switch text, ok := l.text(name, value); {
	case !ok:
	case key.Value == "spill_dir":
		l.config.SpillDir = l.fromFile(text)
	default:
		if l.config.MemoryBytes, err = units.ParseMemory(text); err != nil {
			l.fault(value, fmt.Errorf("%s: %w", name, err))
		}
	}
}

// fromFile makes a relative path start at the policy file.
func (l *loader) fromFile(location string) string {
	if filepath.IsAbs(location) || strings.Contains(location, ":/") {
		return location
	}
	return filepath.Join(filepath.Dir(l.path), location)
}

func (l *loader) setting(into *[]setting, section string, key, value *yaml.Node, others ...string) {
	name := section + key.Value
	parse, known := keys[name]
	switch {
	case isSection(name) && value.Kind == yaml.ScalarNode && !isNull(value):
		l.fault(value, fmt.Errorf("%s must hold keys and values, as in `%s: {enabled: false}`", name, name))
	case isSection(name):
		l.pairs(value, name, func(key, value *yaml.Node) { l.setting(into, name+".", key, value) })
	case !known:
		l.fault(key, unknownKey(name, others...))
	default:
		l.value(into, name, parse, value)
	}
}

func (l *loader) value(into *[]setting, name string, parse keyParser, value *yaml.Node) {
	text, ok := l.list(name, value)
	if !ok {
		return
	}
	apply, err := parse(text)
	if err != nil {
		l.fault(value, fmt.Errorf("%s: %w", name, err))
		return
	}
	*into = append(*into, setting{name, apply})
}

// list is text for a key that may take a YAML list too.
func (l *loader) list(name string, value *yaml.Node) (string, bool) {
	if listSeparators[name] == "" || value.Kind != yaml.SequenceNode {
		return l.text(name, value)
	}
	items := make([]string, len(value.Content))
	for i, item := range value.Content {
		var ok bool
		if items[i], ok = l.text(name, resolved(item)); !ok {
			return "", false
		}
	}
	return strings.Join(items, listSeparators[name]), true
}

func (l *loader) table(entry *yaml.Node) {
	var t Table
	faults := len(l.faults)
	l.pairs(entry, "a table's entry, such as `- path: /data/events`,", func(key, value *yaml.Node) {
		switch key.Value {
		case "path":
			t.Location, _ = l.text("path", value)
		case "name":
			t.Name, _ = l.text("name", value)
		default:
			l.setting(&t.Settings.own, "", key, value, "path", "name")
		}
	})
	if t.Location == "" {
		if len(l.faults) == faults {
			l.fault(entry, errors.New("this table has no path"))
		}
		return
	}
	if strings.Contains(t.Location, "*") {
		l.fault(entry, fmt.Errorf("path %s: this version of maintainer does not search for tables; list each one", t.Location))
	}
	t.Location = l.fromFile(t.Location)
	if err := checkLocation(t.Location); err != nil {
		l.fault(entry, err)
		return
	}
	l.unique(entry, "the table "+identity(t.Location))
	if t.Name != "" {
		l.unique(entry, "the name "+t.Name)
	}
	l.config.Tables = append(l.config.Tables, t)
}

func (l *loader) unique(entry *yaml.Node, what string) {
	if line, repeated := l.lines[what]; repeated {
		l.fault(entry, fmt.Errorf("%s was already given on line %d; keep one entry", what, line))
	}
	l.lines[what] = entry.Line
}
