package config

import "runtime/debug"

// Release is the newest version in CHANGELOG.md.
const Release = "0.1.0"

// Version names this build: the release, and the commit if Go recorded one.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				return Release + "+" + s.Value[:min(12, len(s.Value))]
			}
		}
	}
	return Release
}
