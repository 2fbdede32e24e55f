select *
from journal.sweeps
qualify row_number() over (partition by sweep_id order by logged_at desc) = 1
