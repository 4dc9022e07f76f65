package gate

// pageOnly are the methods that go to Chromium as they are, on the session of a
// page, frame or worker. They name nothing but what is in that target or its
// context: no renderer process is shared between contexts. Each is listed, so
// that a method that a later Chromium adds is refused until it has been read.
var pageOnly = map[string]string{
	"Accessibility": `disable enable getAXNodeAndAncestors getChildAXNodes getFullAXTree getPartialAXTree getRootAXNode queryAXTree`,
	"Ads":           `getAdMetrics getAdScripts`,
	"Animation": `disable enable getCurrentTime getPlaybackRate releaseAnimations resolveAnimation seekAnimations setPaused setPlaybackRate
		setTiming`,
	"Audits": `checkFormsIssues disable enable getEncodedResponse`,
	"CSS": `addRule collectClassNames createStyleSheet disable enable forcePseudoState forceStartingStyle getAnimatedStylesForNode
		getBackgroundColors getComputedStyleForNode getEnvironmentVariables getInlineStylesForNode getLayersForNode
		getLocationForSelector getLonghandProperties getMatchedStylesForNode getMediaQueries getPlatformFontsForNode
		getStyleSheetText resolveValues setContainerQueryConditionText setContainerQueryText setEffectivePropertyValueForNode
		setKeyframeKey setLocalFontsEnabled setMediaText setNavigationText setPropertyRulePropertyName setRuleSelector setScopeText
		setStyleSheetText setStyleTexts setSupportsText startRuleUsageTracking stopRuleUsageTracking takeComputedStyleUpdates
		takeCoverageDelta trackComputedStyleUpdates trackComputedStyleUpdatesForNode`,
	"CacheStorage":       `deleteCache deleteEntry requestCacheNames requestCachedResponse`,
	"Console":            `clearMessages disable enable`,
	"CrashReportContext": `getEntries`,
	"DOM": `clearTextMarkers collectClassNamesFromSubtree copyTo describeNode disable discardSearchResults enable focus forceShowInterest
		forceShowPopover getAnchorElement getAttributes getBoxModel getContainerForNode getContentQuads getDetachedDomNodes
		getDocument getElementByRelation getFlattenedDocument getFrameOwner getImplicitAnchorCandidates getNodeForLocation
		getNodeStackTraces getNodesForSubtreeByStyle getOuterHTML getQueryingDescendantsForContainer getRelayoutBoundary
		getSearchResults getTopLayerElements hideHighlight highlightNode highlightRect markUndoableState moveTo performSearch
		pushNodeByPathToFrontend pushNodesByBackendIdsToFrontend querySelector querySelectorAll redo removeAttribute removeNode
		requestChildNodes requestNode resolveNode scrollIntoViewIfNeeded setAttributeValue setAttributesAsText setInspectedNode
		setNodeName setNodeStackTracesEnabled setNodeValue setOuterHTML setTextMarker undo`,
	"DOMDebugger": `getEventListeners removeDOMBreakpoint removeEventListenerBreakpoint removeInstrumentationBreakpoint removeXHRBreakpoint
		setBreakOnCSPViolation setDOMBreakpoint setEventListenerBreakpoint setInstrumentationBreakpoint setXHRBreakpoint`,
	"DOMSnapshot": `captureSnapshot disable enable getSnapshot`,
	"DOMStorage":  `clear disable enable getDOMStorageItems removeDOMStorageItem setDOMStorageItem`,
	"Debugger": `continueToLocation disable disassembleWasmModule enable evaluateOnCallFrame getPossibleBreakpoints getScriptSource
		getStackTrace getWasmBytecode nextWasmDisassemblyChunk pause pauseOnAsyncCall removeBreakpoint restartFrame resume
		searchInContent setAsyncCallStackDepth setBlackboxExecutionContexts setBlackboxPatterns setBlackboxedRanges setBreakpoint
		setBreakpointByUrl setBreakpointOnFunctionCall setBreakpointsActive setInstrumentationBreakpoint setPauseOnExceptions
		setReturnValue setScriptSource setSkipAllPauses setVariableValue stepInto stepOut stepOver`,
	"DeviceOrientation": `clearDeviceOrientationOverride setDeviceOrientationOverride`,
	"Emulation": `canEmulate clearDeviceMetricsOverride clearDevicePostureOverride clearDisplayFeaturesOverride clearGeolocationOverride
		clearIdleOverride getOverriddenSensorInformation getScreenInfos resetPageScaleFactor setAutoDarkModeOverride
		setAutomationOverride setCPUThrottlingRate setDataSaverOverride setDefaultBackgroundColorOverride setDeviceMetricsOverride
		setDevicePostureOverride setDisabledImageTypes setDisplayFeaturesOverride setDocumentCookieDisabled
		setEmitTouchEventsForMouse setEmulatedMedia setEmulatedOSTextScale setEmulatedVisionDeficiency setFocusEmulationEnabled
		setGeolocationOverride setHardwareConcurrencyOverride setIdleOverride setLocaleOverride setNavigatorOverrides
		setPageScaleFactor setPressureSourceOverrideEnabled setPressureStateOverride setSafeAreaInsetsOverride
		setScriptExecutionDisabled setScrollbarsHidden setSensorOverrideEnabled setSensorOverrideReadings
		setSmallViewportHeightDifferenceOverride setTimezoneOverride setTouchEmulationEnabled setUserAgentOverride
		setVirtualKeyboardGeometryOverride setVirtualTimePolicy setVisibleSize`,
	"EventBreakpoints": `disable removeInstrumentationBreakpoint setInstrumentationBreakpoint`,
	"FedCm":            `clickDialogButton disable dismissDialog enable resetCooldown selectAccount`,
	"Fetch":            `continueWithAuth disable enable failRequest getResponseBody`,
	"FileSystem":       `getDirectory`,
	"FindInPage":       `findFirst findNext findPrev stop`,
	"HeapProfiler": `addInspectedHeapObject collectGarbage disable enable getHeapObjectId getObjectByHeapObjectId getSamplingProfile startSampling
		stopSampling`,
	"IndexedDB": `clearObjectStore deleteDatabase deleteObjectStoreEntries disable enable getMetadata requestData requestDatabase
		requestDatabaseNames`,
	"Input": `cancelDragging dispatchMouseEvent dispatchTouchEvent emulateTouchFromMouseEvent imeSetComposition insertText
		setIgnoreInputEvents setInterceptDrags synthesizePinchGesture synthesizeScrollGesture synthesizeTapGesture`,
	"Inspector": `disable enable`,
	"LayerTree": `compositingReasons disable enable loadSnapshot makeSnapshot profileSnapshot releaseSnapshot replaySnapshot snapshotCommandLog`,
	"Log":       `clear disable enable startViolationsReport stopViolationsReport`,
	"Media":     `disable enable`,
	"Network": `canClearBrowserCache canClearBrowserCookies canEmulateNetworkConditions clearBrowserCache clearBrowserCookies deleteCookies
		disable emulateNetworkConditions emulateNetworkConditionsByRule fetchSchemefulSite getCertificate getRequestPostData
		getResponseBody getSecurityIsolationStatus overrideNetworkState replayXHR searchInResponseBody setAttachDebugStack
		setBlockedURLs setBypassServiceWorker setCacheDisabled setCookieControls setUserAgentOverride
		streamResourceContent`,
	"Overlay": `disable enable getGridHighlightObjectsForTest getHighlightObjectForTest getSourceOrderHighlightObjectForTest hideHighlight
		highlightFrame highlightNode highlightQuad highlightRect highlightSourceOrder setInspectMode setPausedInDebuggerMessage
		setShowAdHighlights setShowContainerQueryOverlays setShowDebugBorders setShowDisplayCutout setShowFPSCounter
		setShowFlexOverlays setShowGridOverlays setShowHinge setShowHitTestBorders setShowInspectedElementAnchor
		setShowIsolatedElements setShowLayoutShiftRegions setShowPaintRects setShowScrollBottleneckRects setShowScrollSnapOverlays
		setShowViewportSizeOnResize setShowWebVitals setShowWindowControlsOverlay`,
	"Page": `addScriptToEvaluateOnLoad addScriptToEvaluateOnNewDocument bringToFront captureScreenshot captureSnapshot
		clearDeviceMetricsOverride clearDeviceOrientationOverride clearGeolocationOverride close crash createIsolatedWorld
		deleteCookie disable enable generateTestReport getAdScriptAncestry getAnnotatedPageContent getAppId getAppManifest
		getFrameTree getInstallabilityErrors getLayoutMetrics getManifestIcons getNavigationHistory getOriginTrials
		getPermissionsPolicyState getResourceContent getResourceTree handleJavaScriptDialog navigateToHistoryEntry reload
		removeScriptToEvaluateOnLoad removeScriptToEvaluateOnNewDocument resetNavigationHistory screencastFrameAck searchInResource
		setAdBlockingEnabled setBypassCSP setDeviceMetricsOverride setDeviceOrientationOverride setDocumentContent setFontFamilies
		setFontSizes setGeolocationOverride setInterceptFileChooserDialog setLifecycleEventsEnabled setPrerenderingAllowed
		setTouchEmulationEnabled setWebLifecycleState startScreencast stopLoading stopScreencast waitForDebugger`,
	"Performance":         `disable enable getMetrics setTimeDomain`,
	"PerformanceTimeline": `enable`,
	"Profiler": `disable enable getBestEffortCoverage setSamplingInterval start startPreciseCoverage stop stopPreciseCoverage
		takePreciseCoverage`,
	"Runtime": `addBinding awaitPromise callFunctionOn compileScript disable discardConsoleEntries enable evaluate getExceptionDetails
		getHeapUsage getIsolateId getProperties globalLexicalScopeNames queryObjects releaseObject releaseObjectGroup removeBinding
		runScript setAsyncCallStackDepth setCustomObjectFormatterEnabled setMaxCallStackSizeToCapture terminateExecution`,
	"Schema":   `getDomains`,
	"Security": `disable enable`,
	"ServiceWorker": `deliverPushMessage disable dispatchPeriodicSyncEvent dispatchSyncEvent enable setForceUpdateOnPageLoad skipWaiting
		startWorker stopAllWorkers stopWorker unregister updateRegistration`,
	"Storage": `clearDataForOrigin clearDataForStorageKey deleteStorageBucket getStorageKey getStorageKeyForFrame getUsageAndQuota
		runBounceTrackingMitigations setStorageBucketTracking trackCacheStorageForOrigin trackCacheStorageForStorageKey
		trackIndexedDBForOrigin trackIndexedDBForStorageKey untrackCacheStorageForOrigin untrackCacheStorageForStorageKey
		untrackIndexedDBForOrigin untrackIndexedDBForStorageKey`,
	"WebAudio": `disable enable getRealtimeData`,
	"WebAuthn": `addCredential addVirtualAuthenticator clearCredentials disable enable getCredential getCredentials removeCredential
		removeVirtualAuthenticator setAutomaticPresenceSimulation setCredentialProperties setResponseOverrideBits setUserVerified`,
	"WebMCP": `cancelInvocation disable enable invokeTool`,
}
