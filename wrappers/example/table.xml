<!-- A table with a drawer, a lever and a block, in front of a Franka arm.
     Look at it with: python -m mujoco.viewer, and drop this file into the window. -->
<mujoco model="table">
  <!-- The Franka's files come from Gymnasium-Robotics. They set angles to radians. -->
  <include file="franka_assets/assets.xml"/>
  <include file="franka_assets/actuator.xml"/>

  <visual>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.4 0.4 0.4"/>
  </visual>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.75 0.82 0.9" rgb2="0.95 0.95 0.95"
             width="64" height="64"/>
  </asset>

  <worldbody>
    <light pos="0.3 -0.5 2" dir="0 0.25 -1" diffuse="0.4 0.4 0.4"/>
    <geom name="table" type="box" pos="0.35 0 -0.02" size="0.6 0.65 0.02" rgba="0.62 0.5 0.38 1"/>

    <include file="franka_assets/chain.xml"/>

    <!-- A part is a body on a named joint. Brigade finds the handle among its shapes. -->
    <body name="cabinet" pos="0.48 0.45 0">
      <geom type="box" pos="0 0 0.04" size="0.12 0.1 0.04" rgba="0.25 0.35 0.5 1"/>
      <geom type="box" pos="0 0 0.175" size="0.12 0.1 0.005" rgba="0.25 0.35 0.5 1"/>
      <geom type="box" pos="0.115 0 0.125" size="0.005 0.1 0.045" rgba="0.25 0.35 0.5 1"/>
      <geom type="box" pos="-0.115 0 0.125" size="0.005 0.1 0.045" rgba="0.25 0.35 0.5 1"/>
      <body name="drawer" pos="0 0 0.085">
        <joint name="drawer" type="slide" axis="0 -1 0" range="0 0.15" damping="10" frictionloss="1"/>
        <geom type="box" pos="0 0 0.004" size="0.1 0.1 0.004" rgba="0.85 0.8 0.7 1"/>
        <geom type="box" pos="0.1 0 0.03" size="0.004 0.1 0.03" rgba="0.85 0.8 0.7 1"/>
        <geom type="box" pos="-0.1 0 0.03" size="0.004 0.1 0.03" rgba="0.85 0.8 0.7 1"/>
        <geom type="box" pos="0 -0.107 0.04" size="0.115 0.005 0.04" rgba="0.85 0.8 0.7 1"/>
        <geom type="capsule" fromto="-0.05 -0.16 0.05 0.05 -0.16 0.05" size="0.009" rgba="0.2 0.2 0.2 1"/>
        <geom type="capsule" fromto="-0.05 -0.11 0.05 -0.05 -0.16 0.05" size="0.006" rgba="0.2 0.2 0.2 1"/>
        <geom type="capsule" fromto="0.05 -0.11 0.05 0.05 -0.16 0.05" size="0.006" rgba="0.2 0.2 0.2 1"/>
      </body>
    </body>

    <body name="post" pos="0.42 -0.4 0">
      <geom type="cylinder" pos="0 0 0.04" size="0.035 0.04" rgba="0.3 0.3 0.3 1"/>
      <body name="lever" pos="0 0 0.095">
        <joint name="lever" axis="0 0 1" range="0 1.4" damping="0.1" frictionloss="0.05" armature="0.002"/>
        <geom type="box" pos="0.06 0 0" size="0.075 0.012 0.012" rgba="0.85 0.2 0.15 1"/>
      </body>
    </body>

    <!-- A free body is picked up and set down. The two marks are only paint. -->
    <body name="block" pos="0.42 -0.05 0.02">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" rgba="0.95 0.7 0.1 1"/>
    </body>
    <geom type="cylinder" pos="0.42 -0.05 0" size="0.05 0.0005" rgba="0.2 0.65 0.3 1" contype="0" conaffinity="0"/>
    <geom type="cylinder" pos="0.62 -0.1 0" size="0.05 0.0005" rgba="0.2 0.4 0.85 1" contype="0" conaffinity="0"/>
  </worldbody>
</mujoco>
