package policies

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxNodes and maxTextBytes bound the work that aliases can multiply.
	maxNodes     = 1_000_000
	maxTextBytes = 4 * maxFileBytes
	maxFaults    = 100
)

// A Fault is one thing that is wrong in a policy file.
type Fault struct {
	File string
	Line int // or 0 for the whole file
	Err  error
}

func (f *Fault) Error() string { return fmt.Sprintf("%s: %s", place(f.File, f.Line), f.Err) }
func (f *Fault) Unwrap() error { return f.Err }

func place(file string, line int) string {
	if line == 0 {
		return "policy file " + file
	}
	return fmt.Sprintf("%s line %d", file, line)
}

// faults collects them, and each only once however many aliases lead to it.
type faults struct {
	list  []error
	count int
}

func (f *faults) add(fault *Fault) {
	f.count++
	if len(f.list) < maxFaults && !slices.ContainsFunc(f.list, func(known error) bool { return known.Error() == fault.Error() }) {
		f.list = append(f.list, fault)
	}
}

func (f *faults) join() error { return errors.Join(f.list...) }

// A walker goes through one YAML document, and notes every fault.
type walker struct {
	path   string
	faults *faults

	nodes, textBytes int
	exploded         bool
}

func (w *walker) fault(at *yaml.Node, err error) {
	if !w.exploded {
		w.faults.add(&Fault{w.path, at.Line, err})
	}
}

func (w *walker) origin(at *yaml.Node) string { return place(w.path, at.Line) }

// spend returns false once the document has taken more work than its size explains.
func (w *walker) spend(n *yaml.Node) bool {
	if w.nodes, w.textBytes = w.nodes+1+len(n.Content), w.textBytes+len(n.Value); w.nodes > maxNodes || w.textBytes > maxTextBytes {
		w.explode(n)
	}
	return !w.exploded
}

func (w *walker) explode(at *yaml.Node) {
	w.fault(at, errors.New("its aliases expand too far; write shared settings once, under `defaults`"))
	w.exploded = true
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// pairs visits a mapping. The keys that `<<` merges in come first, so its own win.
func (w *walker) pairs(mapping *yaml.Node, what string, visit func(key, value *yaml.Node)) {
	w.pairsAt(resolved(mapping), what, 0, visit)
}

func (w *walker) pairsAt(mapping *yaml.Node, what string, depth int, visit func(key, value *yaml.Node)) {
	if depth > 20 {
		w.explode(mapping)
	}
	if !w.spend(mapping) || isNull(mapping) {
		return
	}
	if mapping.Kind != yaml.MappingNode {
		w.fault(mapping, fmt.Errorf("%s must hold keys and values", what))
		return
	}
	var own [][]*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].ShortTag() != "!!merge" {
			own = append(own, pair)
			continue
		}
		merged := []*yaml.Node{pair[1]}
		if list := resolved(pair[1]); list.Kind == yaml.SequenceNode && w.spend(list) {
			merged = list.Content
		}
		for _, other := range slices.Backward(merged) {
			w.pairsAt(resolved(other), what, depth+1, visit)
		}
	}
	lines := map[string]int{}
	for _, pair := range own {
		if !w.spend(pair[0]) {
			return
		}
		if line, repeated := lines[pair[0].Value]; repeated {
			w.fault(pair[0], fmt.Errorf("the key %q was already given on line %d; keep one", pair[0].Value, line))
		}
		lines[pair[0].Value] = pair[0].Line
		visit(pair[0], resolved(pair[1]))
	}
}

func (w *walker) items(list *yaml.Node, name, firstKey string, visit func(*yaml.Node)) {
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		w.fault(list, fmt.Errorf("%s must be a list; begin each entry with `- %s:`", name, firstKey))
		return
	}
	for _, entry := range list.Content {
		visit(resolved(entry))
	}
}

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// text returns a single value, with ${VAR} and ${VAR:-fallback} expanded. An
// empty variable is a fault too, or "${ROOT}/**" could stand for the whole disk.
func (w *walker) text(name string, value *yaml.Node) (string, bool) {
	switch {
	case !w.spend(value):
		return "", false
	case isNull(value):
		w.fault(value, fmt.Errorf("%s has no value; give one, or remove the key", name))
		return "", false
	case value.Kind != yaml.ScalarNode:
		w.fault(value, fmt.Errorf("%s takes a single value", name))
		return "", false
	}
	ok := true
	text := variable.ReplaceAllStringFunc(value.Value, func(reference string) string {
		variable, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":-")
		if text := os.Getenv(variable); text != "" {
			return text
		}
		if !hasFallback {
			ok = false
			w.fault(value, fmt.Errorf("%s: the environment variable %s is empty or not set; set it, or write ${%[2]s:-fallback}", name, variable))
		}
		return fallback
	})
	return strings.TrimSpace(text), ok
}

// texts returns a list's values, or a single one.
func (w *walker) texts(name string, value *yaml.Node) ([]string, bool) {
	items := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	var texts []string
	for _, item := range items {
		text, ok := w.text(name, resolved(item))
		if !ok {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

// written returns a key's value, with a list's items joined.
func (w *walker) written(name string, f form, value *yaml.Node) (string, bool) {
	if f.separator != "" && value.Kind == yaml.SequenceNode {
		items, ok := w.texts(name, value)
		return strings.Join(items, f.separator), ok
	}
	text, ok := w.text(name, value)
	if ok && f.onlyList {
		w.fault(value, fmt.Errorf("%s takes a list of version numbers, not a count; write [%s] to keep that very version", name, text))
		return "", false
	}
	return text, ok
}

// readKey reads one key of a list, or a section of them. others are the further keys that may stand there.
func readKey[T any](w *walker, known keyList[T], name string, at, value *yaml.Node, found func(name string, at *yaml.Node, apply func(*T)), others ...string) {
	switch k, isKey := known.find(name); {
	case isKey:
		text, ok := w.written(name, k.form, value)
		if !ok {
			return
		}
		if apply, err := k.parse(text); err != nil {
			w.fault(value, fmt.Errorf("%s: %w", name, err))
		} else {
			found(name, at, apply)
		}
	case !known.isSection(name):
		w.fault(at, known.unknown(name, others...))
	case value.Kind == yaml.ScalarNode && !isNull(value):
		first := known[slices.IndexFunc(known, func(k key[T]) bool { return strings.HasPrefix(k.name, name+".") })]
		w.fault(value, fmt.Errorf("%s must hold keys and values, as in `%[1]s: {%s: ...}`", name, first.name[len(name)+1:]))
	default:
		w.pairs(value, name, func(at, value *yaml.Node) { readKey(w, known, name+"."+at.Value, at, value, found) })
	}
}

func (w *walker) setting(known keyList[Policy], into *[]setting, at, value *yaml.Node, others ...string) {
	readKey(w, known, at.Value, at, value, func(name string, at *yaml.Node, apply func(*Policy)) {
		*into = append(*into, setting{name, w.origin(at), apply})
	}, others...)
}

func (w *walker) settings(mapping *yaml.Node, what string) (settings []setting) {
	w.pairs(mapping, what, func(at, value *yaml.Node) { w.setting(keys, &settings, at, value) })
	return settings
}
