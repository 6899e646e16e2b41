# Loads the orders that were not cancelled into SQLite, with their totals.
# Run it from the repository's root: go run ./cmd/sluice run examples/orders/job.yaml
job:
  content:
    - reader:
        name: filereader
        parameter:
          path: examples/orders/orders.csv
      transformer:
        - name: expr
          parameter:
            filter: status != "cancelled"
            set:
              total: quantity * unit_price
      writer:
        name: sqlitewriter
        parameter:
          url: sqlite:orders.db
          table: orders
          createTable: true
          writeMode: refresh
