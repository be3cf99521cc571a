package policies

import (
	"fmt"

	"github.com/maintainer/maintainer/internal/table/age"
)

var ageFormat = kind[string]{
	parse: func(text string) (string, error) { return text, age.CheckFormat(text) },
	show:  orElse(none),
}

// checkNoExpiry keeps one line from deleting rows in every table, those that are added later too.
func checkNoExpiry(defaults []setting) error {
	for _, given := range defaults {
		if given.key == "expire.column" || given.key == "expire.after" {
			return fmt.Errorf("%s deletes rows, so `defaults` cannot set it; move it to the entry of each table that it is for", given.key)
		}
	}
	return nil
}
