package browser

import (
	"os"
	"runtime"
	"strings"
)

var commonFlags = []string{
	"--remote-debugging-pipe",
	"--no-startup-window", "--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
	"--window-size=1280,807",

	// No password manager or keychain sees what is typed.
	"--password-store=basic", "--use-mock-keychain",
	"--disable-breakpad", "--disable-crash-reporter",
	"--disable-extensions", "--disable-default-apps", "--disable-component-extensions-with-background-pages",

	// Only a context's own proxy leads out. The browser's proxy cannot be
	// resolved, nor can any other name, so nothing calls home or prefetches DNS.
	"--proxy-server=http://refused.invalid:1", "--proxy-bypass-list=<-loopback>",
	"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	"--disable-quic",
	"--webrtc-ip-handling-policy=disable_non_proxied_udp",
	"--force-webrtc-ip-handling-policy=disable_non_proxied_udp", // the headless shell's name for it
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-domain-reliability",
	"--disable-client-side-phishing-detection", "--disable-field-trial-config", "--metrics-recording-only", "--no-pings",
	"--site-per-process",

	// A tab that nobody looks at runs like one in front.
	"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
	"--disable-ipc-flooding-protection", "--disable-hang-monitor", "--disable-popup-blocking", "--disable-prompt-on-repost",
	"--allow-pre-commit-input", "--disable-dev-shm-usage", "--force-color-profile=srgb",
}

var disabledFeatures = []string{
	// Each window would load two omnibox pages, even when headless.
	"WebUIOmniboxPopup", "WebUIOmniboxAimPopup",
	// These contact Google.
	"AutofillServerCommunication", "OptimizationHints", "Translate", "MediaRouter", "NetworkTimeServiceQuerying",
	// A page that was left is gone, and a URL loads as it was written.
	"BackForwardCache", "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding",
	// Reusing a frame's host across same-site navigations makes each one cheaper.
	"RenderDocument",
	// With it, what a page does after a click or a key waits for the next frame.
	"DeferRendererTasksAfterInput",
}

func (o Options) flags(profile string) []string {
	flags := append([]string{
		"--user-data-dir=" + profile,
		"--disable-features=" + strings.Join(disabledFeatures, ","),
	}, commonFlags...)
	var enabled []string
	if o.BindCookies {
		enabled = append(enabled, "EnablePortBoundCookies", "EnableSchemeBoundCookies")
	}
	// On Linux the network service has no sandbox, so its own process only lets it crash alone.
	if o.Lean && runtime.GOOS == "linux" {
		enabled = append(enabled, "NetworkServiceInProcess2")
	}
	flags = append(flags, "--enable-features="+strings.Join(enabled, ","))
	if o.fullScreen() {
		flags = append(flags, "--screen-info={1280x720}")
	}
	if !o.Headed {
		flags = append(flags, "--headless", "--disable-gpu", "--hide-scrollbars", "--mute-audio")
	}
	if !Sandboxed() {
		flags = append(flags, "--no-sandbox")
	}
	return append(flags, o.Flags...)
}

// fullScreen spares a browser that nobody sees the drawing of its toolbar.
func (o Options) fullScreen() bool { return o.Lean && !o.Headed }

// Sandboxed reports whether Chromium runs with its sandbox, which cannot start as root.
func Sandboxed() bool {
	off := os.Getenv("USHER_NO_SANDBOX")
	return os.Geteuid() != 0 && (off == "" || off == "0" || off == "false")
}

// longestTempDir leaves room for the socket that Chromium makes below TMPDIR.
const longestTempDir = 56

// environment is all that Chromium inherits: no passphrase, token or proxy.
func (o Options) environment(profile string) []string {
	inherited := []string{"PATH", "HOME", "LANG", "LANGUAGE", "LC_ALL", "TZ", "FONTCONFIG_PATH", "CHROME_DEVEL_SANDBOX"}
	if o.Headed {
		inherited = append(inherited, "DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR")
	}
	env := []string{"XDG_CONFIG_HOME=" + profile, "BREAKPAD_DUMP_LOCATION=" + crashDir(profile), "DBUS_SESSION_BUS_ADDRESS=disabled:"}
	if len(profile) <= longestTempDir {
		env = append(env, "TMPDIR="+profile)
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
