# Slow changes: in the agents' defects, and in how well stallwatch's risks match the labels.
groups:
  - name: stallwatch-quality
    interval: 2m # a week of these series is read each time
    rules:
      - record: config_defect:stallwatch_defect_sessions:observable
        expr: max by (config, defect) (sum without (band) (stallwatch_defect_sessions))
      - record: config_defect:stallwatch_defect_sessions:flagged
        expr: max by (config, defect) (sum without (band) (stallwatch_defect_sessions{band!="none"}))

      # The week before the last three hours, so that a change does not become its own baseline at once.
      - record: config_defect:stallwatch_defect_sessions:observable_before
        expr: sum_over_time(config_defect:stallwatch_defect_sessions:observable[1w] offset 3h)
      - record: config_defect:stallwatch_defect_sessions:flagged_before
        expr: sum_over_time(config_defect:stallwatch_defect_sessions:flagged[1w] offset 3h)
      # A config is held to its own past, which catches a new version under the old name. A new one is held to the
      # fleet's. A session is counted at about 30 evaluations, so 600 stands for 20 sessions.
      - record: config_defect:stallwatch_defect_sessions:usual_ratio
        expr: |
          config_defect:stallwatch_defect_sessions:flagged_before
            / (config_defect:stallwatch_defect_sessions:observable_before >= 600)
          or
          0 * config_defect:stallwatch_defect_sessions:observable + on (defect) group_left () (
            sum by (defect) (config_defect:stallwatch_defect_sessions:flagged_before)
              / (sum by (defect) (config_defect:stallwatch_defect_sessions:observable_before) >= 600)
          )

      # Twice the usual share, 15 points above it, and four standard errors: up to 220 shares are tested all day.
      - alert: StallwatchDefectRateJump
        expr: |
          config_defect:stallwatch_defect_sessions:flagged{config!="(other)"}
            / (config_defect:stallwatch_defect_sessions:observable >= 20)
          > 2 * config_defect:stallwatch_defect_sessions:usual_ratio
          > 0.15 + config_defect:stallwatch_defect_sessions:usual_ratio
          > config_defect:stallwatch_defect_sessions:usual_ratio + 4 * sqrt(
              config_defect:stallwatch_defect_sessions:usual_ratio
                * (1 - config_defect:stallwatch_defect_sessions:usual_ratio)
                / config_defect:stallwatch_defect_sessions:observable
            )
        for: 10m
        keep_firing_for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.defect }} has jumped in {{ $labels.config }}"
          description: >-
            {{ $value | humanizePercentage }} of its recent sessions have it
            {{- range printf "config_defect:stallwatch_defect_sessions:usual_ratio{config=%q,defect=%q}" $labels.config $labels.defect | query -}}
            ; {{ .Value | humanizePercentage }} is usual{{ end }}.
          runbook: "Read a few of the findings. If the model, harness or prompt has just changed, roll it back."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchDefectRateJump"
          console_url: "http://127.0.0.1:7447/?config={{ $labels.config | urlquery }}&defect={{ $labels.defect }}"
          dashboard_url: "http://127.0.0.1:3000/d/stallwatch-defects"

      # The learner mends a drift by itself, given labels. So either sign must last.
      - alert: StallwatchCalibrationDrift
        expr: |
          max by (target) (stallwatch_calibration_ece)
          and max by (target) (stallwatch_calibration_labels) >= 100
          and (
            max by (target) (stallwatch_calibration_ece - stallwatch_calibration_ece_floor) > 0.1
            or
            max by (target) (stallwatch_calibration_ece - stallwatch_calibration_ece_floor) > 0.05
              and max by (target) (stallwatch_calibration_drifting) == 1
          )
        for: 30m
        keep_firing_for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The risks of {{ $labels.target }} no longer match its labels"
          description: 'They are off by {{ printf "%.2f" $value }} on average, which is more than chance explains.'
          runbook: "Check the latest labels. If they are right, label more; if not, correct them and roll back."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchCalibrationDrift"
          console_url: "http://127.0.0.1:7447/calibration"
          dashboard_url: "http://127.0.0.1:3000/d/stallwatch-calibration"
