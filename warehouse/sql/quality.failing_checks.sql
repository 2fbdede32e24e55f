from (
    from journal.checks
    qualify row_number() over (partition by source, "check", explanation order by logged_at desc) = 1
)
where not mended
