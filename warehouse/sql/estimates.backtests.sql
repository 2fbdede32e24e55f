from journal.backtests
semi join (from lineage.pieces where status in ('current', 'withdrawn')) using (dataset_id, fingerprint)
qualify row_number() over (partition by dataset_id, gap order by logged_at desc) = 1
