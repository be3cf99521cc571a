package policies

import (
	"encoding/json"
	"strings"
)

type object = map[string]any

// Schema is a JSON Schema of policy files, for editors. It knows the keys and
// their forms; only Load judges the values.
func Schema() []byte {
	described := func(about string) object { return object{"type": "string", "description": about} }
	table := objectOf(keys, object{
		"path":    described("The table's folder, or a glob that finds tables"),
		"catalog": described("The catalog that has the table"),
		"table":   described("The table's name in that catalog, or a glob of names"),
		"name":    described("What commands, reports and metrics call the table"),
		"exclude": object{
			"type":        []string{"string", "array"},
			"items":       object{"type": "string"},
			"description": "Globs for the folders or the names that the search leaves out",
		},
	})
	table["oneOf"] = []object{{"required": []string{"path"}}, {"required": []string{"catalog", "table"}}}
	catalog := objectOf(catalogKeys, object{})
	catalog["required"] = []string{"name", "type"}
	store := objectOf(storeKeys, object{"prefix": described("The tables under this location get these settings")})
	store["required"] = []string{"prefix"}
	hook := objectOf(hookKeys, object{})
	hook["required"] = []string{"url"}
	root := objectOf(lakeKeys, object{
		"$schema":  object{"type": "string"},
		"version":  object{"enum": []any{1, "1"}, "description": "The version of the policy format"},
		"defaults": objectOf(keys, object{}),
		"stores":   object{"type": []string{"array", "null"}, "items": store},
		"catalogs": object{"type": []string{"array", "null"}, "items": catalog},
		"notify":   object{"type": []string{"array", "null"}, "items": hook},
		"tables":   object{"type": []string{"array", "null"}, "items": table},
	})
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "maintainer policy"
	data, _ := json.MarshalIndent(root, "", " ") // Maps, lists and strings always encode.
	return append(data, '\n')
}

func objectOf[T any](known keyList[T], properties object) object {
	closed := func(properties object) object {
		return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	}
	for _, k := range known {
		section, last, nested := strings.Cut(k.name, ".")
		if !nested {
			properties[k.name] = k.schema(k.about)
			continue
		}
		if properties[section] == nil {
			properties[section] = closed(object{})
		}
		properties[section].(object)["properties"].(object)[last] = k.schema(k.about)
	}
	return closed(properties)
}

// schema allows a string for any value, since that may be a ${VAR}.
func (f form) schema(about string) object {
	types := []string{"string"}
	var itemTypes any = "string"
	if f.scalar != "" {
		types = append(types, f.scalar)
		itemTypes = types
	}
	switch {
	case f.choices != nil:
		return object{"description": about, "anyOf": []object{{"enum": f.choices}, {"type": "string", "pattern": `\$\{|[A-Z]`}}}
	case f.onlyList:
		return object{"description": about, "type": "array", "items": object{"type": types}}
	case f.separator != "":
		return object{"description": about, "type": append(types, "array"), "items": object{"type": itemTypes}}
	default:
		return object{"description": about, "type": types}
	}
}
