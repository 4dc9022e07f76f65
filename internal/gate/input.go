package gate

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"

	"usher/internal/scope"
)

var errPaste = errors.New("the clipboard is shared with other agents and the desktop: type the text with Input.insertText")

// noPaste refuses every key that Blink takes for a paste.
func noPaste(cmd *command) error {
	const control, meta, shift, keyV, keyInsert = 2, 4, 8, 86, 45
	var kind, key string
	var modifiers, code int
	var commands []string
	if err := cmp.Or(cmd.param("type", &kind), cmd.param("key", &key), cmd.param("modifiers", &modifiers),
		cmd.param("windowsVirtualKeyCode", &code), cmd.param("commands", &commands)); err != nil {
		return err
	}
	switch {
	case code < 0 || code > 0xffff: // Blink would read the higher bits as modifiers
		return invalid("windowsVirtualKeyCode is out of range")
	case kind == "keyUp":
		return nil
	case key == "Paste",
		code == keyV && modifiers&(control|meta) != 0,
		code == keyInsert && modifiers&shift != 0,
		slices.ContainsFunc(commands, func(name string) bool { return strings.Contains(strings.ToLower(name), "paste") }):
		return errPaste
	}
	return nil
}

// ownFiles replaces paths in the agent's folder with copies that only this context is given.
func ownFiles(cmd *command) error {
	var files []string
	err := cmd.param("files", &files)
	if err == nil {
		files, err = cmd.session.context.Stage(files)
	}
	cmd.set("files", files)
	return err
}

// ownDragData does the same for a drag, whose links must be openable too.
func ownDragData(cmd *command) (err error) {
	var data struct {
		Items []struct {
			MimeType string         `json:"mimeType"`
			Data     string         `json:"data"`
			Title    jsontext.Value `json:"title,omitzero"`
			BaseURL  jsontext.Value `json:"baseURL,omitzero"`
		} `json:"items"`
		Files []string `json:"files,omitempty"`
		Mask  int      `json:"dragOperationsMask"`
	}
	if err := cmd.param("data", &data); err != nil {
		return err
	}
	for _, item := range data.Items {
		if err := scope.CheckDragged(item.MimeType, item.Data); err != nil {
			return err
		}
	}
	data.Files, err = cmd.session.context.Stage(data.Files)
	cmd.set("data", data)
	return err
}

// grantable are the permissions that stay within a context, under the names of
// Browser.grantPermissions and of Browser.setPermission. The others reach the
// machine: its clipboard, camera, microphone, screen, fonts and devices.
var grantable = strings.Fields(`
	geolocation notifications push sensors accelerometer gyroscope magnetometer ambient-light-sensor
	backgroundFetch background-fetch backgroundSync background-sync periodicBackgroundSync periodic-background-sync
	durableStorage persistent-storage storageAccess storage-access topLevelStorageAccess top-level-storage-access
	paymentHandler payment-handler pointerLock pointer-lock wakeLockScreen screen-wake-lock clipboardSanitizedWrite
	localNetwork local-network localNetworkAccess local-network-access loopbackNetwork loopback-network`)

func harmlessPermissions(cmd *command) error {
	var names []string
	var setting string
	var one struct {
		Name string `json:"name"`
	}
	if err := cmp.Or(cmd.param("permissions", &names), cmd.param("permission", &one), cmd.param("setting", &setting)); err != nil {
		return err
	}
	if setting == "granted" {
		names = append(names, one.Name)
	}
	for _, name := range names {
		if !slices.Contains(grantable, name) {
			return fmt.Errorf("%.40q would give the page something of this machine's, such as its clipboard, camera or devices", name)
		}
	}
	return nil
}
