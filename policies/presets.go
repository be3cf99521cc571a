package policies

import (
	"embed"
	"errors"
	"fmt"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed presets/*.yaml
var presetFiles embed.FS

var presetNames = []string{"streaming", "batch", "cdc", "archive"}

var presets = sync.OnceValue(func() map[string][]setting {
	all := map[string][]setting{}
	for _, name := range presetNames {
		var document yaml.Node
		data, err := presetFiles.ReadFile("presets/" + name + ".yaml")
		if err == nil {
			err = yaml.Unmarshal(data, &document)
		}
		w := walker{path: name, faults: new(faults)}
		if err == nil {
			all[name] = w.settings(document.Content[0], "a preset")
		}
		if err = errors.Join(err, w.faults.join()); err != nil {
			panic(fmt.Errorf("an embedded preset is broken: %w", err))
		}
		for i := range all[name] {
			all[name][i].origin = "preset " + name
		}
	}
	return all
})
