package promise

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/maintainer/maintainer/"

func goList(t *testing.T, args ...string) []string {
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestGoAPI(t *testing.T) {
	if testing.Short() {
		t.Skip("may compile every package again")
	}
	public := slices.DeleteFunc(goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, module+"..."), func(path string) bool {
		return strings.Contains(path, "/internal/")
	})
	compiled := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var lines, aliases []string
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describe(strings.TrimPrefix(path, module)+"."+name, object)...)
				aliases = append(aliases, aliasOf(object)...)
			}
		}
	}
	lines = slices.DeleteFunc(lines, func(line string) bool {
		name, _, _ := strings.Cut(line, " ")
		return slices.Contains(unpromised, name)
	})
	byPublicName := strings.NewReplacer(aliases...)
	for i := range lines {
		lines[i] = byPublicName.Replace(lines[i])
	}
	for _, line := range lines {
		if strings.Contains(line, "internal/") {
			t.Errorf("a program cannot name a type in: %s", line)
		}
	}
	Keep(t, "go", lines)
}

// unpromised names are documented as being for this module's own use. Most have internal types.
var unpromised = []string{
	"delta.State.WithoutSidecars", "delta.Table.Publishing", "policies.Settings.Publishing",
	"planner.Request.Table", "policies.Config.InCatalogs", "policies.Table.Binding", "policies.Table.Names", "policies.Table.Outage",
	"policies.Config.Prices", "policies.Config.Hooks",
}

// aliasOf returns an internal type's name and the one by which programs know it, or nothing if the object is no alias.
func aliasOf(object types.Object) []string {
	name, isType := object.(*types.TypeName)
	if !isType || !name.IsAlias() {
		return nil
	}
	return []string{spell(types.Unalias(name.Type())), spell(name.Type())}
}

func describe(name string, object types.Object) (lines []string) {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{name + " var " + spell(object.Type())}
	case *types.Func:
		return []string{name + " " + spell(object.Type())}
	}
	switch shape := object.Type().Underlying().(type) {
	case *types.Struct:
		lines = []string{name + " struct"}
		if types.Comparable(shape) {
			lines = append(lines, name+" is comparable")
		}
		for field := range shape.Fields() {
			if field.Embedded() && field.Exported() {
				lines = append(lines, name+" embeds "+spell(field.Type()))
			} else if field.Exported() {
				lines = append(lines, describeField(name+"."+field.Name(), field.Type())...)
			}
		}
	default: // an interface stands on one line, since a further method breaks whoever implements it
		lines = []string{name + " " + spell(shape)}
	}
	if named, ok := types.Unalias(object.Type()).(*types.Named); ok {
		for method := range named.Methods() {
			receiver := ""
			if _, ok := method.Signature().Recv().Type().(*types.Pointer); ok {
				receiver = ", on a pointer"
			}
			if method.Exported() {
				lines = append(lines, name+"."+method.Name()+" "+spell(method.Type())+receiver)
			}
		}
	}
	return lines
}

func describeField(name string, t types.Type) (lines []string) {
	nested, ok := t.(*types.Struct)
	if !ok {
		return []string{name + " field " + spell(t)}
	}
	for field := range nested.Fields() {
		if field.Exported() {
			lines = append(lines, describeField(name+"."+field.Name(), field.Type())...)
		}
	}
	return lines
}

// parameterName matches the names in a signature, which are free to change.
var parameterName = regexp.MustCompile(`(\(|, )\w+ `)

func spell(t types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) }), "$1")
}
