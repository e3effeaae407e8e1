# Prometheus rules for holdoutguard. Every instance reports the same budgets, hence `max by`.
groups:
  - name: holdoutguard
    rules:
      - alert: HoldoutBudgetLow
        expr: |
          max by (holdout) (holdoutguard_budget_remaining / holdoutguard_budget_limit) < 0.2
          unless on (holdout) holdoutguard_status{status="exhausted"} == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.holdout }} has {{ $value | humanizePercentage }} of its budget left"
          description: "See who spends it with `holdoutguard audit {{ $labels.holdout }}`, and collect unseen data."

      - alert: HoldoutExhausted
        expr: max by (holdout) (holdoutguard_status{status="exhausted"}) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.holdout }} has too little budget to start another search"
          description: "Certify the best model. Then refresh it with unseen data, or retire it."

      - alert: HoldoutSpendingFell
        # Not `resets`, which sees nothing across a new address or a long outage.
        expr: |
          max by (holdout) (holdoutguard_budget_spent)
          < max by (holdout) (max_over_time(holdoutguard_budget_spent[3d]))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.holdout }} has spent less than it had before"
          description: "Unless it was sealed anew or recounted, its store went back. Run `holdoutguard verify` with your last checkpoint."

      - alert: HoldoutSpendingLost
        expr: |
          max by (holdout) (holdoutguard_losses_total)
          > min by (holdout) (min_over_time(holdoutguard_losses_total[3d]))
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.holdout }} was restored, or its store lost entries"
          description: "Its whole budget counts as spent. Record the true figure with `holdoutguard recount`, or retire it."

      - alert: HoldoutguardFailing
        expr: |
          sum(rate(holdoutguard_requests_total{status=~"5.."}[5m]))
          / sum(rate(holdoutguard_requests_total[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail"
          description: "Look for lines of level `error` in the service's log."

      - alert: HoldoutguardDown
        expr: up{job="holdoutguard"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "The service or its Redis is down, or the scraper's token has expired."
