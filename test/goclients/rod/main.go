// Command rod uses the page that it is given through $CDP_URL, and prints what it saw.
package main

import (
	"fmt"
	"os"
	"time"

	"github.com/go-rod/rod"
)

func main() {
	browser := rod.New().ControlURL(os.Getenv("CDP_URL")).MustConnect().Timeout(2 * time.Minute)
	defer browser.MustClose()
	page := browser.MustIncognito().MustPage(os.Args[1]).MustWaitLoad()

	fmt.Println("title", page.MustInfo().Title)
	fmt.Println("button", page.MustElement("#count").MustClick().MustText())
	fmt.Println("typed", page.MustElement("#text").MustInput("hello").MustText())
	fmt.Printf("screenshot %s\n", page.MustScreenshot()[1:4])
	downloaded := browser.MustWaitDownload()
	browser.MustPage(os.Args[1]).MustElement("#download").MustClick()
	fmt.Printf("downloaded %s\n", downloaded())
	fmt.Println(page.Navigate("view-source:" + os.Args[1]))
}
