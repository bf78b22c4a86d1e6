# Each minute, adds what is new in a folder to the Lake dataset `logs`. `trawl get dataset` shows it grow.
- id: logs
  collector:
    type: filesystem
    conf:
      path: <Folder|The absolute path of a folder of logs>
  schedule:
    enabled: true
    cronSchedule: "* * * * *"
    run: {stateTracking: {enabled: true}}
  input: {breakerRulesets: [Cribl], sendToRoutes: false, output: archive}
- {kind: Destination, id: archive, type: lake, dataset: logs}
- {kind: Dataset, id: logs, format: parquet}
