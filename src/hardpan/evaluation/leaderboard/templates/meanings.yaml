# What each metric means. The pages say it when a column's "?" is pressed. docs/metrics.md tells how episodes add up.
mean_rank: The mean of a policy's ranks over these cases, among the policies that played them all.
success_rate: The share of episodes that ended in a success. In a scoop, that is a full bucket, or a part-filled one brought close.
full_rate: The share of episodes that lifted and curled a full bucket.
close_rate: The share of episodes that brought a part-filled bucket close to the machine, lifted and curled.
partial_rate: The share of episodes that finished, but with too little for a success.
time_out_rate: The share of episodes that were cut off, by the clock or by another truncation.
negative_rate: The share of episodes that ended by breaking a rule, such as a torque or speed limit.
rubric_pass_rate: The share of episodes that the judge passed. It checks the stages of the work, not the reward.
score: The judge's score at the end of an episode, from 0 to 1.
peak_score: The judge's best score during an episode, from 0 to 1.
fill_ratio: The bucket's fill at the end of an episode, where 1 is full.
finished_rmse_m: The root mean square of the ground that an episode leaves against its target, over the stretch that it was to finish.
left_over_m: The mean thickness of the soil that an episode leaves above the target, over its stretch.
over_dug_m: The mean thickness of the soil that is missing below the target after an episode, over its stretch.
in_soil_dwell_5cm: The share of steps in the soil with the edge within 5 cm of the target.
in_soil_abs_error_mean_m: The mean distance of the edge from the target, over steps in the soil.
in_soil_too_shallow_share: The share of steps in the soil with the edge more than 5 cm above the target.
in_soil_too_deep_share: The share of steps in the soil with the edge more than 5 cm below the target.
closest_approach_m: An episode's least distance between edge and target, in the soil or not.
best_from_above_m: An episode's least height of the edge above the target.
best_in_soil_error_m: An episode's least distance between edge and target while in the soil.
overshoot_m: An episode's greatest depth below the target.
penetration_m: An episode's greatest depth below the undisturbed ground.
in_soil_tau_preclip_step_mean: The mean torque that the servo asked for in the soil, over the limit. Overall, that of the most loaded joint.
in_soil_tau_preclip_max: The greatest torque that the servo asked for in any episode, over the limit.
in_soil_tau_preclip_over_limit_step_share: The share of steps in the soil in which the servo asked for more than the limit.
in_soil_tau_sat_step_mean: The mean torque that the joint gave in the soil, over the limit. Overall, that of the most loaded joint.
in_soil_tau_sat_max: The greatest torque that a joint gave in any episode, over the limit.
in_soil_tau_applied_over_limit_step_share: The share of steps in the soil in which a joint gave more than its limit.
in_soil_tau_applied_over_limit_episode_rate: Of the episodes that entered the soil, the share in which a joint ever gave more than its limit.
in_soil_force_mean_n: The mean force of the soil on the bucket.
in_soil_force_max_n: The greatest force of the soil on the bucket in any episode.
in_soil_power_mean_w: The mean power spent on the soil.
in_soil_power_max_w: The greatest power spent on the soil in any episode.
in_soil_joint_power_mean_w: The mean of applied torque times joint speed in the soil, where that is positive.
m3_per_hour: All delivered soil over all episodes' time. Swinging and dumping are not counted.
energy_j_per_m3: All positive joint work, that of failed episodes too, over all delivered soil.
cut_volume_m3: The soil that an episode took from the ground.
delivered_m3: The soil that an episode cut and lifted out. One that did not finish delivers none.
duration_s: The length of an episode.
# The mean of Σ wⱼ (Δaⱼ · 0.15 s / control period)², with w from contract.action_rate_weights.
action_rate_cost: The mean weighted square of the change in actions, scaled to be the same at any control rate.
action_step_p95: An episode's 95th percentile of the change in an action between steps. Overall, that of the roughest joint.
# The cutoff is 1 / (2π · lag). It is null for constant actions, or under four steps.
action_power_above_cutoff: The share of the actions' variance that is faster than the hydraulics can follow.
target_depth_m: The thickest layer of soil above the target, along the stroke.
# With an empty bucket at a rake of 0.5 rad, through the middle of the stroke, by the statics of the basic soil model.
sustainable_depth_m: The deepest level cut that the machine can keep up in this soil, within its torque and stability limits.
target_beyond_machine_rate: The share of episodes whose target is deeper than the sustainable depth.
in_soil_cut_depth_mean_m: The mean depth of the edge below the surface, over steps in the soil.
cut_depth_share_of_sustainable: The cut depth over the sustainable depth. Near 1, the machine is the limit and not the policy.
rbf: Only episodes whose target is a smooth random surface, made of radial basis functions.
profile: Only episodes whose target is a trench's profile.
entry: Only episodes that cut the ramp at the trench's far end.
exit: Only episodes that cut the ramp at the trench's near end.
continuing: Only episodes that cut no ramp.
partial_state: Only episodes that start mid-cut, with soil in the bucket.
fresh_start: Only episodes that start above the ground, with an empty bucket.
