package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"usher/internal/cdp"
)

// rule says where a method may be sent, and lists the steps that it goes through.
type rule struct {
	atBrowser bool
	steps     []step
}

func anywhere(steps ...step) rule { return rule{true, steps} }
func onPage(steps ...step) rule   { return rule{false, steps} }

const (
	whyProxy        = "usher chooses the proxy: the owner can set HTTPS_PROXY for usher serve"
	whyUniversal    = "no origin is given universal network access"
	whyCertificates = "a false certificate could collect the site's cookies: leave out ignoreHTTPSErrors; the owner can trust a private CA with tls.ca_file"
)

// allowed is every method that a client may send: those here, which name
// something, and those of pageOnly, which do not.
var allowed = withPageOnly(map[string]rule{
	"Usher.call":         anywhere(callTool),
	"Browser.getVersion": anywhere(),
	"Browser.close":      anywhere(hangUp),

	// Contexts.
	"Target.getBrowserContexts": anywhere(listContexts),
	"Target.createBrowserContext": anywhere(refuseIf("proxyServer", whyProxy), refuseIf("proxyBypassList", whyProxy),
		refuseIf("originsWithUniversalNetworkAccess", whyUniversal), createContext),
	"Target.disposeBrowserContext": anywhere(disposeContext),
	"Browser.grantPermissions":     anywhere(ownContext, harmlessPermissions),
	"Browser.setPermission":        anywhere(ownContext, harmlessPermissions),
	"Browser.resetPermissions":     anywhere(ownContext),

	// Targets and sessions.
	"Target.createTarget":             anywhere(createTab),
	"Target.getTargets":               anywhere(onlyOwnTargets),
	"Target.getTargetInfo":            anywhere(ownTargetOrBrowser),
	"Target.activateTarget":           anywhere(ownTarget),
	"Target.closeTarget":              anywhere(ownTarget),
	"Target.attachToTarget":           anywhere(ownTargetOrBrowser, flat, roomForSession),
	"Target.attachToBrowserTarget":    anywhere(roomForSession), // the new session is checked like the first
	"Target.detachFromTarget":         anywhere(ownSession, ownTarget),
	"Target.setDiscoverTargets":       anywhere(discover),
	"Target.setAutoAttach":            anywhere(flat, autoAttachOwn),
	"Runtime.runIfWaitingForDebugger": anywhere(resume),

	// Windows.
	"Browser.getWindowForTarget": anywhere(ownTarget, learnWindow),
	"Browser.getWindowBounds":    anywhere(ownWindow),
	"Browser.setWindowBounds":    anywhere(ownWindow),
	"Browser.setContentsSize":    anywhere(ownWindow),

	// Streams.
	"Page.printToPDF":                onPage(learnStream),
	"Page.startScreenRecording":      onPage(learnStream),
	"Page.stopScreenRecording":       onPage(learnStream),
	"Fetch.takeResponseBodyAsStream": onPage(learnStream),
	"IO.resolveBlob":                 onPage(learnStream),
	"IO.read":                        onPage(ownStream),
	"IO.close":                       onPage(ownStream),

	// Cookies. Setting one replaces its value, and so reveals nothing.
	"Storage.getCookies":          anywhere(ownContext, withholdCookies),
	"Storage.setCookies":          anywhere(ownContext, bindCookies),
	"Network.setCookies":          onPage(bindCookies),
	"Network.setCookie":           onPage(bindCookie),
	"Storage.clearCookies":        anywhere(ownContext),
	"Network.getCookies":          onPage(withholdCookies),
	"Network.getAllCookies":       onPage(withholdCookies),
	"CacheStorage.requestEntries": onPage(withholdHeaders),

	// Navigations and requests.
	"Page.navigate":                       onPage(openable, explainBlock),
	"Network.loadNetworkResource":         onPage(webResource),
	"Fetch.continueRequest":               onPage(ordinaryRequest),
	"Fetch.continueResponse":              onPage(openableRedirect),
	"Fetch.fulfillRequest":                onPage(openableRedirect),
	"Network.setExtraHTTPHeaders":         onPage(ordinaryHeaders),
	"Network.enable":                      onPage(drop("enableDurableMessages")), // they are kept for the whole pipe
	"Security.setIgnoreCertificateErrors": anywhere(refuseIf("ignore", whyCertificates)),

	// Files.
	"DOM.setFileInputFiles":       onPage(ownFiles),
	"Input.dispatchDragEvent":     onPage(ownDragData),
	"Browser.setDownloadBehavior": anywhere(wishForDownloads),
	"Page.setDownloadBehavior":    onPage(wishForDownloads),
	"Browser.cancelDownload":      anywhere(ownContext), // Chromium looks for it in that context only

	// With a native code, a key that the page leaves alone works the browser's own shortcuts.
	"Input.dispatchKeyEvent": onPage(drop("nativeVirtualKeyCode"), noPaste),
})

// refused gives the reason for each method that has been read and left out.
var refused = []struct{ why, methods string }{
	{"it would record or change every agent's pages", `
		Tracing.* Memory.* SystemInfo.* HeadlessExperimental.* Browser.crash Browser.crashGpuProcess Browser.getHistogram
		Browser.getHistograms Browser.getBrowserCommandLine Browser.executeBrowserCommand Browser.addPrivacySandboxEnrollmentOverride
		Browser.getGlobalPrivacyControl Browser.setGlobalPrivacyControl Emulation.addScreen Emulation.updateScreen
		Emulation.removeScreen Emulation.setPrimaryScreen Emulation.setCPUPerformanceOverride Network.configureDurableMessages
		Target.autoAttachRelated`},
	{"it would open a way to the browser that is not checked", `
		Target.sendMessageToTarget Target.exposeDevToolsProtocol Target.openDevTools Target.getDevToolsTarget
		Target.setRemoteLocations Tethering.* Extensions.* Page.addCompilationCache Page.produceCompilationCache
		Page.clearCompilationCache`},
	{"it would reach this machine's files, devices or desktop", `
		DOM.getFileInfo PWA.* Cast.* DeviceAccess.* BluetoothEmulation.* SmartCardEmulation.*
		DigitalCredentials.* Browser.addMockCamera Browser.setDockTile Page.setRPHRegistrationMode Page.setSPCTransactionMode
		Page.getSubApps Page.getSiblingSubApps FedCm.openUrl Storage.overrideQuotaForOrigin`},
	{"it could show HttpOnly cookies or other credentials that the browser holds", `
		Security.setOverrideCertificateErrors Security.handleCertificateError HeapProfiler.takeHeapSnapshot
		HeapProfiler.startTrackingHeapObjects HeapProfiler.stopTrackingHeapObjects Preload.* BackgroundService.* Autofill.*
		Network.enableReportingApi Network.enableDeviceBoundSessions Network.deleteDeviceBoundSession Storage.getTrustTokens
		Storage.clearTrustTokens Storage.getPrivateVerificationTokens Storage.getPrivateVerificationTokensIssuerConfigs
		Storage.clearPrivateVerificationTokens Storage.deletePrivateVerificationToken Storage.setPrivateVerificationTokensTracking`},
}

func withPageOnly(rules map[string]rule) map[string]rule {
	for domain, names := range pageOnly {
		for name := range strings.FieldsSeq(names) {
			if _, checked := rules[domain+"."+name]; !checked {
				rules[domain+"."+name] = onPage()
			}
		}
	}
	return rules
}

func refusalOf(method string) error {
	domain, _, _ := strings.Cut(method, ".")
	for _, group := range refused {
		if methods := strings.Fields(group.methods); slices.Contains(methods, method) || slices.Contains(methods, domain+".*") {
			return errors.New(group.why)
		}
	}
	return &cdp.Error{Code: codeUnknownMethod, Message: fmt.Sprintf("'%s' wasn't found: usher passes on only the methods that it knows", method)}
}
