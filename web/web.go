// Package web embeds the script that usher runs inside pages. Each file in
// page/ defines one global, and may be run twice in a world without harm.
package web

import (
	"embed"
	"strings"
)

// Page holds page/*.js.
//
//go:embed page/*.js
var Page embed.FS

// Script joins the named files, such as "dom", in order. It panics on a name
// that the binary lacks, so call it when a package is initialised.
func Script(names ...string) string {
	var script strings.Builder
	for _, name := range names {
		source, err := Page.ReadFile("page/" + name + ".js")
		if err != nil {
			panic(err)
		}
		script.Write(source)
		script.WriteString(";\n")
	}
	return script.String()
}
