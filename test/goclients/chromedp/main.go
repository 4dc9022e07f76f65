// Command chromedp uses the page that it is given through $CDP_URL, and prints what it saw.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
)

func run[T any](ctx context.Context, action chromedp.Action[T]) T {
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		log.Fatal(err)
	}
	return result
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	ctx, disconnect := remote.NewAllocator(ctx, os.Getenv("CDP_URL"))
	defer disconnect()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()

	run(ctx, chromedp.Navigate(os.Args[1]))
	run(ctx, chromedp.Click("#count"))
	run(ctx, chromedp.SendKeys("#text", "hello"))
	fmt.Println("title", run(ctx, chromedp.Title()))
	fmt.Println("button", run(ctx, chromedp.Text("#count")))
	fmt.Println("typed", run(ctx, chromedp.Value("#text")))
	fmt.Printf("screenshot %s\n", run(ctx, chromedp.CaptureScreenshot())[1:4])
	fmt.Println(chromedp.Do(ctx, chromedp.Navigate("view-source:"+os.Args[1])))
}
