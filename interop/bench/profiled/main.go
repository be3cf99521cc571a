// Command profiled is maintainer, but writes a profile to the file that CPU_PROFILE names.
package main

import (
	"log"
	"os"
	"runtime/pprof"

	"github.com/maintainer/maintainer/internal/cli"
)

func main() {
	file, err := os.Create(os.Getenv("CPU_PROFILE"))
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := cli.Main()
	pprof.StopCPUProfile()
	os.Exit(code)
}
