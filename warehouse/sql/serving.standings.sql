with runs as (
    select run_id, setup_id, model_family, comparability_key, framework_version, measured_on,
        -- Runs on unnamed hardware may have been anywhere, and have nothing to do with each other.
        -- A release from before series_id has these fields of a set-up and no others.
        case
            when hardware is null then run_id
            else coalesce(series_id, md5([
                model, hardware, gpu_count::varchar, framework, precision, speculation,
                tensor_parallel::varchar, disaggregated::varchar, concurrency::varchar,
                request_rate::varchar, variant
            ]::varchar))
        end as series,
        coalesce(failed_requests > 0, false) or list_contains(flags, 'failed_requests')
            as has_failures,
        case
            when run_id in (select run_id from quality.findings where severity = 'error')
                then 'flagged'
            when comparability_key is null then 'not comparable'
        end as left_out
    from serving.runs
    where duplicate_of is null
),

-- A release such as 1.2.0rc6.post2, or a build such as b7000. A commit's hash or a date is neither,
-- and 0.1.dev1 is what a package calls itself when it was built without its tags.
parsed as (
    select framework_version,
        regexp_extract(
            lower(framework_version),
            '^(?:v|b|build )?(\d{1,5})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?'
                || '(?:[-._]?(a|alpha|b|beta|rc)\.?(\d{1,9}))?(?:[-._]?post(\d{1,9}))?'
                || '(?:[-._]?(dev)(\d{0,14}))?(?:$|[-+_ ])',
            ['major', 'minor', 'patch', 'tweak', 'phase', 'pre', 'post', 'is_dev', 'dev']
        ) as v
    from (select distinct framework_version from runs)
    where not regexp_matches(framework_version, '^[0-9a-f]{7}|^\d+-\d\d-|^v?0\.(0\.0|[01]\.dev)')
),

versions as (
    select framework_version,
        -- Build numbers, years and ordinary versions say nothing about each other.
        case when v.minor = '' then 'build' when v.major::int >= 20 then 'year' else 'release' end
            as scheme,
        [
            v.major::bigint, ('0' || v.minor)::bigint, ('0' || v.patch)::bigint,
            ('0' || v.tweak)::bigint,
            case
                when v.phase <> '' then list_position(['a', 'b', 'r'], v.phase[1])
                when v.is_dev <> '' and v.post = '' then 0
                else 4
            end,
            ('0' || v.pre)::bigint, coalesce(try_cast(v.post as bigint), -1),
            (v.is_dev = '')::bigint, ('0' || v.dev)::bigint
        ] as numbers
    from parsed
    where v.major <> ''
),

-- Versions decide first, and then days among what is left. The other way round, or both at once,
-- three runs could each supersede the next.
by_version as (
    select *,
        coalesce(numbers < max(numbers) over (partition by comparability_key, series, scheme), false)
            as is_older
    from runs
    left join versions using (framework_version)
    where left_out is null
),

by_day as (
    select *,
        is_older or coalesce(
            measured_on < max(if(is_older, null, measured_on))
                over (partition by comparability_key, series),
            false
        ) as is_superseded
    from by_version
)

select run_id, model_family, comparability_key, has_failures,
    if(is_superseded, 'superseded', 'current') as standing,
    if(is_superseded, first(run_id) over newest_first, null) as superseded_by,
    min(run_id) over (
        partition by comparability_key, series, setup_id, framework_version, measured_on,
            has_failures
    ) as repeat_of
from by_day
window newest_first as (
    partition by comparability_key, series
    order by is_superseded, measured_on desc nulls last, numbers desc nulls last, run_id
)
union all
select run_id, model_family, comparability_key, has_failures, left_out, null, null
from runs
where left_out is not null
