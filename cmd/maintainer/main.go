// Command maintainer keeps Delta Lake tables fast and small.
package main

import (
	"os"

	"github.com/maintainer/maintainer/internal/cli"
)

func main() { os.Exit(cli.Main()) }
