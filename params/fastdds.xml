<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's own shared-memory segment is smaller than one camera image, so best-effort images are lost.
  The segment is the publisher's, so the camera driver needs this profile too: point FASTRTPS_DEFAULT_PROFILES_FILE
  here on Jazzy, and FASTDDS_DEFAULT_PROFILES_FILE from Kilted on.
  12 MB holds two 1080p images, and five processes fit Docker's 64 MB /dev/shm. Raise it to 64 MB for 4K.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>12582912</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="fdp" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shared_memory</transport_id>
        <transport_id>network</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
