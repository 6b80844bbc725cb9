# docs/operations.md has the remedy for each.
groups:
  - name: goeswith
    rules:
      - alert: GoeswithDown
        expr: >-
          up{job="goeswith"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer" }

      - alert: GoeswithCatalogDown
        expr: >-
          goeswith_catalog_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot read the catalog" }

      - alert: GoeswithLoopNotWorking
        expr: >-
          avg_over_time(goeswith_loop_working[10m]) < 0.5
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "The {{ $labels.loop }} of {{ $labels.instance }} is not working" }

      - alert: GoeswithKafkaLag
        expr: >-
          sum by (job) (goeswith_kafka_lag_records) > 10000
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} records wait in Kafka" }

      - alert: GoeswithFeedFailing
        expr: >-
          max by (job, feed) (goeswith_feed_failing) == 1
        for: 20m
        labels: { severity: warning }
        annotations: { summary: "The feed {{ $labels.feed }} is unreachable, empty, cut off or much smaller" }

      - alert: GoeswithEventsRejected
        expr: >-
          sum by (job) (rate(goeswith_events_total{outcome="rejected"}[15m]))
          / sum by (job) (rate(goeswith_events_total[15m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $value | humanizePercentage }} of the events are rejected" }

      - alert: GoeswithPhotosStalled
        expr: >-
          max by (job) (goeswith_photo_backlog) > 100
          and sum by (job) (rate(goeswith_photos_total[15m])) == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} photos wait and none arrives" }

      - alert: GoeswithPhotosFailing
        expr: >-
          max by (job) (goeswith_items{state="failed"})
          / sum by (job) (max by (job, state) (goeswith_items)) > 0.05
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $value | humanizePercentage }} of the items have no usable photo" }

      - alert: GoeswithIndexBehind
        expr: >-
          max by (job) (goeswith_index_lag_items) > 0
          and sum by (job) (rate(goeswith_index_writes_total[10m])) == 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "{{ $value }} changes are not reaching the index" }

      - alert: GoeswithRequestsFailing
        expr: >-
          sum by (job) (rate(goeswith_http_request_duration_seconds_count{status=~"5..|429", route=~"/v1/.*"}[5m]))
          / sum by (job) (rate(goeswith_http_request_duration_seconds_count{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $value | humanizePercentage }} of the requests fail" }

      - alert: GoeswithQueriesSlow
        expr: >-
          histogram_quantile(0.99, sum by (job, le) (rate(goeswith_http_request_duration_seconds_bucket{route=~".*/matches"}[5m]))) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "One query in a hundred takes over {{ $value | humanizeDuration }}" }

      - alert: GoeswithModelsRefused
        expr: >-
          sum by (job) (increase(goeswith_trainings_total{outcome="refused"}[3d])) > 1.5
          and sum by (job) (increase(goeswith_trainings_total{outcome="accepted"}[3d])) == 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Every model of the last three days was refused" }

      - alert: GoeswithModelOld
        expr: >-
          min by (job) (goeswith_model_age_seconds) > 45 * 86400
        for: 1h
        labels: { severity: info }
        annotations: { summary: "The live model is {{ $value | humanizeDuration }} old" }
