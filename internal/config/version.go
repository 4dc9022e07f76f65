package config

import "runtime/debug"

// version is set by release builds with -ldflags "-X usher/internal/config.version=…".
var version string

// Version names this build: a release, or else the commit that it was built from.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				return "dev-" + s.Value[:min(12, len(s.Value))]
			}
		}
	}
	return "dev"
}
