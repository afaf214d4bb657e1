// Subscriber prints each scale-up that evenkeel plans, and after a restart goes on
// where it stopped. It uses the NATS client and schemas/plan.v1.json, and no evenkeel code.
//
//	go run ./deploy/examples/subscriber nats://127.0.0.1:4222 default
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type plan struct {
	ScaleUp []struct {
		NodeGroup string `json:"nodeGroup"`
		From      int    `json:"from"`
		To        int    `json:"to"`
	} `json:"scaleUp"`
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: subscriber NATS_URL CLUSTER")
	}
	log.Fatal(subscribe(context.Background(), os.Args[1], os.Args[2]))
}

func subscribe(ctx context.Context, url, cluster string) error {
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	consumer, err := js.CreateOrUpdateConsumer(ctx, "evenkeel-"+cluster, jetstream.ConsumerConfig{
		Durable:       "example",
		FilterSubject: "evenkeel." + cluster + ".planner.plan",
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(10))
	if err != nil {
		return err
	}
	for {
		message, err := messages.Next()
		if err != nil {
			return err
		}
		if err := show(message); err != nil {
			log.Print("skipping a plan: ", err)
		}
		if err := message.Ack(); err != nil {
			return err
		}
	}
}

func show(message jetstream.Msg) (err error) {
	data := message.Data()
	if message.Headers().Get("ce-datacontenttype") == "application/json+zstd" { // a plan of more than 512 KiB
		if data, err = zstd.DecodeTo(nil, data); err != nil {
			return err
		}
	}
	var p plan
	if err := json.Unmarshal(data, &p); err != nil {
		return err
	}
	for _, up := range p.ScaleUp {
		fmt.Printf("%q grows from %d to %d\n", up.NodeGroup, up.From, up.To)
	}
	return nil
}
