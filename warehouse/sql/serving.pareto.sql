from serving.points
where on_frontier
order by comparability_key, basis, user_speed
