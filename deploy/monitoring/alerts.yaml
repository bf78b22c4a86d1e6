# Prometheus alert rules. They take the scrape job to be named `trawl`.
groups:
  - name: trawl
    rules:
      - alert: TrawlProcessDown
        expr: up{job="trawl"} == 0 or absent(up{job="trawl"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Trawl {{ $labels.instance }} cannot be scraped. See `trawl status`."

      # Set the threshold above your longest schedule, or split the rule by collector.
      - alert: TrawlCollectorStale
        expr: max by (group, collector) (trawl_collector_last_success_age_seconds) > 25 * 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.collector }} last succeeded {{ $value | humanizeDuration }} ago. See `trawl job list`."

      - alert: TrawlTasksParked
        expr: max by (group, collector) (trawl_parked_tasks) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.collector }} has {{ $value }} parked tasks. Mend the cause, then `trawl job retry`."

      # A series starts at its first count, which `increase` does not see.
      - alert: TrawlJobsFailing
        expr: |
          sum by (group, collector) (
            increase(trawl_jobs_finished_total{state="failed"}[30m]) > 0
            or (trawl_jobs_finished_total{state="failed"} unless trawl_jobs_finished_total offset 30m)
          )
        labels: {severity: warning}
        annotations:
          summary: "A job of {{ $labels.collector }} has failed. See `trawl job logs`."

      - alert: TrawlEventsRejected
        expr: |
          sum by (group, collector) (
            increase(trawl_events_total{outcome="dead_letter"}[30m]) > 0
            or (trawl_events_total{outcome="dead_letter"} > 0 unless trawl_events_total offset 30m)
          )
        labels: {severity: warning}
        annotations:
          summary: "A destination rejects events of {{ $labels.collector }}. They are among its dead letters."

      - alert: TrawlSchedulesLate
        expr: histogram_quantile(0.9, sum by (group, le) (rate(trawl_schedule_lag_seconds_bucket[15m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Slots of group {{ $labels.group }} become jobs late."

      - alert: TrawlJobsQueueing
        expr: histogram_quantile(0.9, sum by (group, le) (rate(trawl_queue_wait_seconds_bucket[15m]))) > 30
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of group {{ $labels.group }} wait to start. Add executors, or raise the group's limits."

      - alert: TrawlLeadershipUnsteady
        expr: sum by (office) (increase(trawl_elections_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The office of {{ $labels.office }} keeps changing hands. Look at etcd, or raise --lease-ttl."

      - alert: TrawlOverloaded
        expr: sum by (instance) (rate(trawl_requests_shed_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses requests for overload."
