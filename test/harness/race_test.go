//go:build race

package harness

import (
	"debug/buildinfo"
	"runtime/debug"
	"slices"
	"testing"
)

func TestTheBinaryHasTheRaceDetectorToo(t *testing.T) {
	info, err := buildinfo.ReadFile(Binary(t))
	check(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Errorf("it was built with %v", info.Settings)
	}
}
